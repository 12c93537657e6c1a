package main

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"postern/cmd/internal/harness"
	"postern/models/wait"
)

// loadProfile sets the generator's concurrency and rate.
type loadProfile struct {
	clients int
	batch   int     // events in a request
	rate    float64 // requests a second; at 0, each client sends as soon as it has its response
	// window blocks the clients while this many deliveries are outstanding. Under some loads
	// a few seconds of emitting would otherwise take minutes to deliver. 0 is no limit.
	window int
	// maxRequests ends the load early. 0 is no limit.
	maxRequests int
}

// emitter submits the batch of events whose serial numbers start at first.
type emitter func(ctx context.Context, first int) error

// generate emits for duration and stops at the first error.
func (p loadProfile) generate(ctx context.Context, duration time.Duration, tracker *deliveryTracker, emit emitter) error {
	ctx, cancel := context.WithTimeout(ctx, duration+harness.WaitTimeout)
	defer cancel()
	clients, ctx := errgroup.WithContext(ctx)
	startedAt := time.Now()
	var requestCount atomic.Int64
	for range p.clients {
		clients.Go(func() error {
			for {
				requestIndex := requestCount.Add(1) - 1
				if p.maxRequests > 0 && requestIndex >= int64(p.maxRequests) {
					return nil
				}
				at, more, err := p.waitForSendTime(ctx, requestIndex, startedAt, startedAt.Add(duration), tracker)
				if !more || err != nil {
					return err
				}
				if err := emit(ctx, tracker.recordEmit(p.batch, at)); err != nil {
					return err
				}
			}
		})
	}
	return clients.Wait()
}

// waitForSendTime returns the time from which a request's latency counts. more is false once the run has ended.
func (p loadProfile) waitForSendTime(ctx context.Context, requestIndex int64, startedAt, end time.Time, tracker *deliveryTracker) (at time.Time, more bool, err error) {
	if p.rate > 0 {
		due := startedAt.Add(time.Duration(float64(requestIndex) / p.rate * float64(time.Second)))
		if !due.Before(end) || time.Until(due) < 0 {
			return due, due.Before(end), nil
		}
		err = wait.Sleep(ctx, time.Until(due))
		return time.Now(), true, err
	}
	for err == nil && p.window > 0 && tracker.getCounts().missing >= p.window && time.Now().Before(end) {
		err = wait.Sleep(ctx, 5*time.Millisecond)
	}
	now := time.Now()
	return now, requestIndex == 0 || now.Before(end), err
}
