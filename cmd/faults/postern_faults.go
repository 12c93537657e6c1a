package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"syscall"
	"time"

	"postern/cmd/internal/harness"
)

func restartAfter(signal syscall.Signal) func(*suite, context.Context, *rand.Rand) error {
	return func(s *suite, ctx context.Context, random *rand.Rand) error {
		target := chooseRandom(random, s.replicas...)
		target.stop(signal)
		return target.start(ctx)
	}
}

// killSender measures how long the deliveries that a killed replica had claimed take to be resent.
func (s *suite) killSender(ctx context.Context, random *rand.Rand) error {
	target := chooseRandom(random, s.replicas...)
	return s.interruptSend(ctx, target, func(b *blockedRequest) (bool, error) {
		target.stop(syscall.SIGKILL)
		killed := time.Now()
		leases, err := queryOne[[]int64](ctx, s.databaseURL, `SELECT array_agg(DISTINCT lease) FROM postern.queue WHERE lease IS NOT NULL`)
		if err != nil {
			return false, err
		}
		if err := target.start(ctx); err != nil {
			return false, err
		}
		if interrupted, err := s.waitForResend(ctx, b); !interrupted {
			return false, err
		}
		defer s.findings.recordDuration(resendLimit, killed)
		return true, harness.WaitForZero(ctx, "the killed replica's leases to be taken over", func() (int, error) {
			return queryOne[int](ctx, s.databaseURL, `SELECT count(*) FROM postern.queue WHERE lease = ANY ($1)`, leases)
		})
	})
}

// suspendSender resumes a suspended replica while the other is resending a delivery that the first had claimed.
func (s *suite) suspendSender(ctx context.Context, random *rand.Rand) error {
	target := chooseRandom(random, s.replicas...)
	return s.interruptSend(ctx, target, func(b *blockedRequest) (bool, error) {
		resume := target.suspend()
		suspendedAt := time.Now()
		interrupted, err := s.waitForResend(ctx, b)
		if resume(); !interrupted {
			return false, err
		}
		s.findings.recordDuration(resendLimit, suspendedAt)
		sleep(ctx, sendTimeout/2)
		close(b.releaseResend)
		if err := waitUntil(ctx, "the resend to be recorded", func() bool { return s.isFinished(ctx, b) }); err != nil {
			return false, err
		}
		stale, err := queryOne[int](ctx, s.databaseURL,
			`SELECT (SELECT count(*) FROM postern.attempts WHERE site_id = d.site_id AND delivery_id = d.id AND started_at < $2) `+blockedDeliverySQL,
			s.tracker.getEventID(b.serial), suspendedAt.Add(sendTimeout))
		if stale > 0 {
			s.findings.addViolation(staleOutcome, "event %d", b.serial)
		}
		return true, err
	})
}

// blockedRequest is an event whose receiver blocks its first two requests, so that a fault can be injected during a send.
type blockedRequest struct {
	serial                      int
	requestCount                atomic.Int32
	releaseFirst, releaseResend chan struct{}
}

func (b *blockedRequest) block(ctx context.Context, body []byte) {
	if serial, _, _ := parseSerial(body); serial != b.serial {
		return
	}
	release := b.releaseResend
	if b.requestCount.Add(1) == 1 {
		release = b.releaseFirst
	}
	select {
	case <-release:
	case <-ctx.Done():
	}
}

// interruptSend calls interrupt while a blockedRequest is in flight. The replica that accepts an event nearly always
// sends it too. If the other replica sent it, interruptSend retries with a new event.
func (s *suite) interruptSend(ctx context.Context, target *replica, interrupt func(*blockedRequest) (interrupted bool, _ error)) error {
	const attempts = 20
	for range attempts {
		r := s.tracker.newRequest(blockingTopic, 1, defaultPadding)
		b := &blockedRequest{serial: r.first, releaseFirst: make(chan struct{}), releaseResend: make(chan struct{})}
		s.receivers[blockingReceiver].blockedRequest.Store(b)
		if err := s.emitUntilAccepted(ctx, target, r); err != nil {
			return err
		}
		if err := waitUntil(ctx, "the blocked request to be sent", func() bool { return b.requestCount.Load() > 0 || s.isFinished(ctx, b) }); err != nil {
			return err
		}
		if interrupted, err := interrupt(b); interrupted || err != nil {
			return err
		}
	}
	return fmt.Errorf("none of %d deliveries was sent again", attempts)
}

// waitForResend unblocks the first request. It returns false if that finishes the delivery: its sender was not interrupted.
func (s *suite) waitForResend(ctx context.Context, b *blockedRequest) (interrupted bool, _ error) {
	close(b.releaseFirst)
	err := waitUntil(ctx, "the blocked request to be resent", func() bool {
		interrupted = b.requestCount.Load() > 1
		return interrupted || s.isFinished(ctx, b)
	})
	return interrupted, err
}

// blockedDeliverySQL selects the delivery of the event $1. Its id counts up from the event's.
const blockedDeliverySQL = `FROM postern.deliveries d WHERE d.site_id = (SELECT id FROM postern.sites WHERE slug = 'main') AND d.id BETWEEN $1 AND postern.last_delivery_id($1)`

func (s *suite) isFinished(ctx context.Context, b *blockedRequest) bool {
	finished, err := queryOne[bool](ctx, s.databaseURL, `SELECT d.state <> 'pending' `+blockedDeliverySQL, s.tracker.getEventID(b.serial))
	return err == nil && finished
}
