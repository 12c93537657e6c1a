package scheduler_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/scheduler"
)

func TestDeliver_RecordsTimingsAndResponseHeaders(t *testing.T) {
	f := newStoppedFixture(t)
	var requestCount atomic.Int32
	f.startReceiver(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "id=abcdef")
		w.Header().Set("X-Echo", r.Header.Get("X-Tenant"))
		if requestCount.Add(1) == 1 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}, models.ReceiverInput{Retry: newRetryInput(2, 0.01), Ordered: new(true), Headers: &map[string]string{"X-Tenant": "credential"}})
	event := f.emitEvents(f.Stores, 1)[0]
	_, err := f.SQL.Exec(t.Context(), `UPDATE postern.queue SET due_at = due_at - interval '1 hour'`)
	require.NoError(t, err)
	f.start(scheduler.Config{})

	delivery := f.waitUntilFinished(event)
	require.Len(t, delivery.AttemptLog, 2)
	for _, attempt := range delivery.AttemptLog {
		assert.Contains(t, attempt.ResponseHeaders, "Set-Cookie: ****\nX-Echo: ****\n")
		assert.Less(t, *attempt.Timings.FirstByteMS, attempt.DurationMS)
		assert.Nil(t, attempt.Timings.DNSMS, "the host is an address")
		assert.Nil(t, attempt.Timings.TLSMS)
	}
	first, second := delivery.AttemptLog[0].Timings, delivery.AttemptLog[1].Timings
	assert.Positive(t, *first.ConnectMS)
	assert.InDelta(t, 3_600_000, *first.QueueMS, 600_000)
	assert.Less(t, *second.QueueMS, 600_000.0, "a retry waits from its own due time")

	require.NoError(t, f.Redelivery.ResendDelivery(t.Context(), f.Main, modeltest.Actor, delivery.ID))
	assert.Equal(t, delivery.AttemptLog, f.waitUntilFinished(event).AttemptLog[:2])
}
