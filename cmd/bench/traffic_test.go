package main

import (
	"bytes"
	"math"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/cmd/internal/harness"
)

func TestTrafficRun_CountsRefusalsAndContinues(t *testing.T) {
	t.Parallel()
	var requestCount atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requestCount.Add(1)%4 == 0 {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer server.Close()
	load := newRequestTraffic(loadProfile{clients: 2, batch: 1, maxRequests: 20}, harness.NewClient(server.URL, ""), harness.Request{})
	require.NoError(t, load.run(t.Context(), harness.WaitTimeout))

	counts, latency := load.getCounts(), load.summarizeAll()
	assert.Equal(t, 20, counts.events)
	assert.Equal(t, 5, counts.refused)
	assert.Zero(t, counts.missing)
	assert.ErrorContains(t, counts.lastRefusal, "429")
	assert.Equal(t, 15, latency.deliveries)
	assert.Less(t, latency.p50, math.Inf(1))
	assert.Equal(t, math.Inf(1), latency.p99)
}

func TestAddDeliveryRows_MissingDeliveryMissesTargets(t *testing.T) {
	t.Parallel()
	load := &traffic{deliveryTracker: newDeliveryTracker(1)}
	load.recordArrival(load.recordEmit(2, load.createdAt), 0, load.createdAt.Add(3*time.Millisecond))
	var output bytes.Buffer
	(&table{out: &output, workload: "hanging"}).addDeliveryRows("", load, under(25), under(100))
	assert.Equal(t, `| hanging | refused, of 2 requests | 0 |  |  |  | 0 | met |
| hanging | deliveries missing | 1 |  |  |  | 0 | **MISSED** |
| hanging | p50 ms | 3 |  |  |  | < 25 | met |
| hanging | p99 ms | ∞ |  |  |  | < 100 | **MISSED** |
`, output.String())
}

func TestDeliveryTracker_PeriodSelectsLatencyByEmitAndRateByArrival(t *testing.T) {
	t.Parallel()
	tracker := newDeliveryTracker(1)
	at := func(seconds time.Duration) time.Time { return tracker.createdAt.Add(seconds * time.Second) }
	tracker.recordArrival(tracker.recordEmit(1, at(1)), 0, at(11))
	tracker.recordArrival(tracker.recordEmit(1, at(12)), 0, at(13))
	tracker.recordArrival(tracker.recordEmit(1, at(19)), 0, at(22))
	tracker.recordArrival(tracker.recordEmit(1, at(19)), 0, at(23))
	tracker.recordEmit(1, at(21))

	middle := period{at(10), at(20)}
	assert.Equal(t, timing{deliveries: 3, span: 11 * time.Second, p50: 3000, p99: 4000}, tracker.summarizePeriod(middle))
	assert.Equal(t, 0.2, tracker.getArrivalRate(middle))
	assert.Equal(t, 0.05, tracker.getArrivalRate(period{at(-8), at(12)}))
}
