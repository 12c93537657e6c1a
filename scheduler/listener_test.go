package scheduler_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"postern/models"
	"postern/models/dbtest"
	"postern/models/modeltest"
	"postern/models/queue"
	"postern/models/stores"
	"postern/scheduler"
)

func TestListen_UnavailableFallsBackToPoll(t *testing.T) {
	for name, buildURL := range map[string]func(testing.TB, string) string{
		"PgBouncer":  dbtest.PgBouncer,
		"small pool": func(_ testing.TB, url string) string { return url + "&pool_max_conns=2" },
	} {
		t.Run(name, func(t *testing.T) {
			f := newStoppedFixture(t)
			config := stores.Config{DatabaseURL: buildURL(t, f.URL)}
			f.Stores, _ = modeltest.Open(t, config)
			f.start(scheduler.Config{Listen: true})
			f.waitForLog("wait for the next poll")

			web, _ := modeltest.Open(t, config)
			notifier := queue.NewNotifier(web.Queue)
			var running sync.WaitGroup
			running.Go(func() { notifier.Run(t.Context(), func(err error) { assert.ErrorIs(t, err, context.Canceled) }) })
			t.Cleanup(running.Wait)
			f.startReceiver(respondWithStatus(200), models.ReceiverInput{})
			assert.Equal(t, models.Delivered, f.waitUntilFinished(f.emitEvents(web, 1)[0]).State)
			assert.NotContains(t, f.log.String(), "could not listen")
		})
	}
}

func TestListen_StalledNotifierDelaysNoEmitAndLosesNothing(t *testing.T) {
	f := newStoppedFixture(t)
	f.start(scheduler.Config{Listen: true})
	server, _ := f.startReceiver(respondWithStatus(200), models.ReceiverInput{})
	web, _ := modeltest.Open(t, stores.Config{DatabaseURL: f.URL})
	queue.NewNotifier(web.Queue) // never run
	for range 3 {
		f.emitEvents(web, 1)
	}
	f.waitUntilQueueEmpty()
	assert.Len(t, server.Requests(), 3)
}
