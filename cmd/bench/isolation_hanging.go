package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"postern/cmd/internal/harness"
	"postern/models/contract"
	"postern/models/wait"
)

// longTimeout is a receiver timeout that covers most of a measurement.
const longTimeout = 30 * time.Second

// hangingRequests counts the requests that its receivers have read and will never respond to.
type hangingRequests struct{ total atomic.Int64 }

func (h *hangingRequests) handle(w http.ResponseWriter, r *http.Request) {
	h.total.Add(1)
	hangUntilCanceled(w, r)
}

// waitForPlateau returns once requests hang and no new one has arrived for 250 ms, or after timeout if they keep arriving.
func (h *hangingRequests) waitForPlateau(ctx context.Context, timeout time.Duration) error {
	deadline, previous := time.Now().Add(timeout), int64(0)
	return harness.WaitUntil(ctx, "requests to hang", 250*time.Millisecond, func() (bool, error) {
		current := h.total.Load()
		done := current > 0 && (current == previous || time.Now().After(deadline))
		previous = current
		return done, nil
	})
}

// benchmarkHangingSites runs with the contract's timeout, which frees capacity often, and with one that rarely does.
func benchmarkHangingSites(ctx context.Context, env *environment, t *table) error {
	var failures []error
	for _, timeout := range []time.Duration{contract.Deewan.Timeout, longTimeout} {
		failures = append(failures, env.withIsolationRun(ctx, func(r *isolationRun) error { return r.measureHangingSites(ctx, t, timeout) }))
	}
	return errors.Join(failures...)
}

func (r *isolationRun) measureHangingSites(ctx context.Context, t *table, timeout time.Duration) error {
	// With 20 events, a receiver that gets one request at a time hangs for at least 100 s.
	const receiversPerSite, eventsPerSite = 2, 20
	siteCount, duration := r.env.scaleCount(1500), r.env.scaleDuration(40*time.Second)
	var hanging hangingRequests
	err := forEachConcurrently(ctx, siteCount, func(ctx context.Context, index int) error {
		api, err := r.createSite(ctx, formatNeighborSlug(index))
		for i := 0; i < receiversPerSite && err == nil; i++ {
			err = r.addHandler(ctx, api, hanging.handle, controls{TimeoutSeconds: timeout.Seconds()})
		}
		return err
	})
	if err != nil {
		return err
	}
	active, activeErr := r.addHealthyTraffic(ctx, kilobyte)
	late, lateErr := r.createSiteWithTraffic(ctx, "late", newRateProfile(healthyRate), controls{})
	if err := errors.Join(activeErr, lateErr); err != nil {
		return err
	}

	headStart, data := duration/20, newPayloads(kilobyte)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return active.run(ctx, headStart+duration) })
	group.Go(func() error {
		if err := wait.Sleep(ctx, headStart); err != nil {
			return err
		}
		err := forEachConcurrently(ctx, siteCount, func(ctx context.Context, index int) error {
			return emitUnmeasured(ctx, r.getSiteClient(formatNeighborSlug(index)), eventsPerSite, data)
		})
		if err != nil {
			return err
		}
		if err := hanging.waitForPlateau(ctx, headStart); err != nil {
			return err
		}
		return late.run(ctx, duration)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	prefix := fmt.Sprintf("%s timeout, ", timeout)
	t.add(row{measure: fmt.Sprintf("%srequests to %d hanging receivers", prefix, siteCount*receiversPerSite), postern: float64(hanging.total.Load())})
	t.addDeliveryRows(prefix+"site that was emitting: ", active, target{}, under(100))
	t.addDeliveryRows(prefix+"site that starts later: ", late, target{}, under(100))
	return nil
}

// benchmarkHangingSiblings adds the healthy receiver once 23 others of its site hang on 1 MiB events.
func benchmarkHangingSiblings(ctx context.Context, env *environment, t *table) error {
	return env.withIsolationRun(ctx, func(r *isolationRun) error {
		var hanging hangingRequests
		api := r.getSiteClient(mainSite)
		for range 23 {
			if err := r.addHandler(ctx, api, hanging.handle, controls{TimeoutSeconds: longTimeout.Seconds()}); err != nil {
				return err
			}
		}
		if err := emitUnmeasured(ctx, api, 4, newPayloads(mebibyte)); err != nil {
			return err
		}
		if err := hanging.waitForPlateau(ctx, 2*time.Second); err != nil {
			return err
		}
		healthy, err := r.addHealthyTraffic(ctx, mebibyte)
		if err != nil {
			return err
		}
		if err := healthy.run(ctx, env.scaleDuration(isolationDuration)); err != nil {
			return err
		}
		t.add(row{measure: "requests to 23 hanging receivers", postern: float64(hanging.total.Load())})
		t.addDeliveryRows("1 MiB events: ", healthy, target{}, target{})
		return nil
	})
}
