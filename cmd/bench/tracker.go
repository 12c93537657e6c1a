package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"postern/cmd/internal/harness"
)

// refusedMarker replaces the arrival time of a delivery whose emit was refused.
const refusedMarker time.Duration = -1

var errDeliveriesMissing = errors.New("deliveries never arrived")

// deliveryTracker records when each event was emitted and when it reached each receiver.
type deliveryTracker struct {
	receiverCount int
	createdAt     time.Time

	mu      sync.Mutex
	emitted []time.Duration // since createdAt, by serial number
	arrived []time.Duration // since createdAt, by serial number and receiver; 0 until the arrival
	counts  deliveryCounts
}

type deliveryCounts struct {
	events, refused     int
	missing, duplicates int // deliveries; those of refused events are not missing
	lastRefusal         error
	err                 error // fails the run
}

func newDeliveryTracker(receiverCount int) *deliveryTracker {
	return &deliveryTracker{receiverCount: receiverCount, createdAt: time.Now()}
}

// recordEmit assigns consecutive serial numbers to eventCount events and returns the first.
func (t *deliveryTracker) recordEmit(eventCount int, at time.Time) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	first := len(t.emitted)
	for range eventCount {
		t.emitted = append(t.emitted, at.Sub(t.createdAt))
	}
	t.arrived = append(t.arrived, make([]time.Duration, eventCount*t.receiverCount)...)
	t.counts.events += eventCount
	t.counts.missing += eventCount * t.receiverCount
	return first
}

// recordRefusal stops expecting the deliveries of the event serial.
func (t *deliveryTracker) recordRefusal(serial int, reason error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.refused++
	t.counts.lastRefusal = reason
	for index := serial * t.receiverCount; index < (serial+1)*t.receiverCount; index++ {
		if t.arrived[index] == 0 {
			t.arrived[index] = refusedMarker
			t.counts.missing--
		}
	}
}

func (t *deliveryTracker) recordArrival(serial, receiverIndex int, at time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch index := serial*t.receiverCount + receiverIndex; {
	case serial < 0 || serial >= len(t.emitted):
		t.counts.err = fmt.Errorf("event %d arrived, but was never emitted", serial)
	case t.arrived[index] == refusedMarker: // an event may be stored despite a 503 or a timeout
	case t.arrived[index] != 0:
		t.counts.duplicates++
	default:
		t.arrived[index] = at.Sub(t.createdAt)
		t.counts.missing--
	}
}

// recordError fails the run.
func (t *deliveryTracker) recordError(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.err = err
}

func (t *deliveryTracker) getCounts() deliveryCounts {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts
}

// waitForDeliveries returns errDeliveriesMissing if some are outstanding and none has arrived for idleTimeout.
func (t *deliveryTracker) waitForDeliveries(ctx context.Context, idleTimeout time.Duration) error {
	var missing int
	var lastArrival time.Time
	return harness.WaitUntil(ctx, "deliveries", 5*time.Millisecond, func() (bool, error) {
		counts := t.getCounts()
		if counts.err != nil || counts.missing == 0 {
			return true, counts.err
		}
		if counts.missing != missing {
			missing, lastArrival = counts.missing, time.Now()
		}
		if time.Since(lastArrival) > idleTimeout {
			return false, fmt.Errorf("%d of %d %w", missing, counts.events*t.receiverCount, errDeliveriesMissing)
		}
		return false, nil
	})
}

// timing summarises the deliveries of a range of events.
type timing struct {
	deliveries int           // that arrived
	span       time.Duration // from the first emit to the last arrival
	p50, p99   float64       // milliseconds; a refused or missing delivery counts as +Inf
}

func (t timing) getRate() float64 { return float64(t.deliveries) / t.span.Seconds() }

// The summary covers the events with serial numbers in [from, to). For an empty range, the latencies are +Inf.
func (t *deliveryTracker) summarize(from, to int) timing {
	t.mu.Lock()
	defer t.mu.Unlock()
	emitted, arrived := t.emitted[from:to], t.arrived[from*t.receiverCount:to*t.receiverCount]
	if len(arrived) == 0 {
		return timing{p50: math.Inf(1), p99: math.Inf(1)}
	}
	result := timing{span: max(0, slices.Max(arrived)-slices.Min(emitted))}
	latencies := make([]float64, len(arrived))
	for index, at := range arrived {
		latencies[index] = math.Inf(1)
		if at > 0 {
			latencies[index] = toMilliseconds(at - emitted[index/t.receiverCount])
			result.deliveries++
		}
	}
	slices.Sort(latencies)
	result.p50, result.p99 = computePercentile(latencies, 50), computePercentile(latencies, 99)
	return result
}

// summarizeAll covers every event.
func (t *deliveryTracker) summarizeAll() timing { return t.summarize(0, t.getCounts().events) }

// period is the interval [start, end).
type period struct{ start, end time.Time }

// summarizePeriod covers the events that were emitted during p.
func (t *deliveryTracker) summarizePeriod(p period) timing {
	t.mu.Lock()
	from, to := t.countBefore(t.emitted, p.start), t.countBefore(t.emitted, p.end)
	t.mu.Unlock()
	return t.summarize(from, to)
}

// getArrivalRate returns the deliveries a second that arrived during p, whenever they were emitted.
func (t *deliveryTracker) getArrivalRate(p period) float64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return float64(t.countBefore(t.arrived, p.end)-t.countBefore(t.arrived, p.start)) / p.end.Sub(p.start).Seconds()
}

func (t *deliveryTracker) countBefore(offsets []time.Duration, limit time.Time) (count int) {
	limitOffset := max(1, limit.Sub(t.createdAt)) // above 0 and refusedMarker, so that they cancel out in a difference
	for _, offset := range offsets {
		if offset < limitOffset {
			count++
		}
	}
	return count
}
