package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"golang.org/x/sync/errgroup"

	"postern/cmd/internal/harness"
)

const (
	// requestTimeout turns a request without a response into a refusal.
	requestTimeout = 15 * time.Second
	// drainTimeout is how long after the last emit a delivery may arrive before it counts as missing.
	drainTimeout = 15 * time.Second
)

// traffic is a load that counts refused requests and missing deliveries instead of failing on them.
type traffic struct {
	loadProfile
	*deliveryTracker
	emit emitter
}

// atRate has enough clients to keep its rate while requests are slow.
func newRateProfile(perSecond float64) loadProfile {
	return loadProfile{clients: 64, batch: 1, rate: perSecond}
}

func newClosedLoopProfile(clientCount int) loadProfile {
	return loadProfile{clients: clientCount, batch: 1}
}

// newRequestTraffic repeats request, and tracks each 2xx response as an arrival.
func newRequestTraffic(profile loadProfile, api *harness.Client, request harness.Request) *traffic {
	tracker := newDeliveryTracker(1)
	return &traffic{profile, tracker, func(ctx context.Context, serial int) error {
		err := sendAndDiscard(ctx, api, request)
		if err == nil {
			tracker.recordArrival(serial, 0, time.Now())
		}
		return err
	}}
}

// run generates the load for duration and waits up to drainTimeout for its deliveries.
func (t *traffic) run(ctx context.Context, duration time.Duration) error {
	err := t.generate(ctx, duration, t.deliveryTracker, func(ctx context.Context, serial int) error {
		requestCtx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if err := t.emit(requestCtx, serial); err != nil {
			t.recordRefusal(serial, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	drainCtx, cancel := context.WithTimeoutCause(ctx, drainTimeout, errDeliveriesMissing)
	defer cancel()
	if err := t.waitForDeliveries(drainCtx, drainTimeout); !errors.Is(err, errDeliveriesMissing) {
		return err
	}
	return nil
}

// runTogether runs loads concurrently.
func runTogether(ctx context.Context, duration time.Duration, loads ...*traffic) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, load := range loads {
		group.Go(func() error { return load.run(ctx, duration) })
	}
	return group.Wait()
}

// addRefusalRow prints how many of load's requests were refused, and logs the last reason.
func (t *table) addRefusalRow(prefix string, load *traffic, expected target) {
	counts := load.getCounts()
	if counts.lastRefusal != nil {
		log.Printf("%slast refusal: %v", prefix, counts.lastRefusal)
	}
	t.add(row{measure: fmt.Sprintf("%srefused, of %d requests", prefix, counts.events), postern: float64(counts.refused), target: expected})
}

// addLossRows prints load's refused emits and missing deliveries, both with the target 0.
func (t *table) addLossRows(prefix string, load *traffic) {
	t.addRefusalRow(prefix, load, exactlyZero)
	t.add(row{measure: prefix + "deliveries missing", postern: float64(load.getCounts().missing), target: exactlyZero})
}

// addDeliveryRows prints load's losses and its latency from emit to arrival.
func (t *table) addDeliveryRows(prefix string, load *traffic, p50Target, p99Target target) {
	t.addLossRows(prefix, load)
	latency := load.summarizeAll()
	t.add(row{measure: prefix + "p50 ms", postern: latency.p50, target: p50Target})
	t.add(row{measure: prefix + "p99 ms", postern: latency.p99, target: p99Target})
}
