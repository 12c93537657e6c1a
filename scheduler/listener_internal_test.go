package scheduler

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/models/queue"
	"postern/models/stores"
	"postern/models/testsupport"
)

// runInBackground calls each function on a goroutine of its own until the test ends.
func runInBackground(t *testing.T, functions ...func(context.Context)) {
	var running sync.WaitGroup
	for _, run := range functions {
		running.Go(func() { run(t.Context()) })
	}
	t.Cleanup(running.Wait)
}

func TestRunListener_FindsEventsWithoutPeriodicPoll(t *testing.T) {
	web := modeltest.NewParallelDatabase(t)
	receiver := web.AddReceiver(models.ReceiverInput{})
	notifier := queue.NewNotifier(web.Queue)
	replica, _ := modeltest.Open(t, stores.Config{DatabaseURL: web.URL})
	s := New(Config{Stores: replica, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, s.pollDueReceivers(t.Context()))
	runInBackground(t, s.runListener, s.runNotifiedPolls, func(ctx context.Context) { notifier.Run(ctx, func(error) {}) })

	const isListening = `query LIKE '%LISTEN postern_queue' AND state = 'idle'`
	for range 2 { // the second time, after a reconnection
		web.WaitForSessions(1, isListening)
		web.SendEvent("content.updated", `{}`)
		var dueReceivers []queue.DueReceiver
		testsupport.WaitUntil(t, "a due receiver", func() bool {
			dueReceivers = s.limiter.takeUnloaded(1)
			return len(dueReceivers) > 0
		})
		assert.Equal(t, receiver.ID, dueReceivers[0].ReceiverID)
		web.Exec(`SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = current_database() AND ` + isListening)
	}
}
