package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"postern/cmd/internal/harness"
)

const (
	// healthyRate is the events a second of the site on which isolation is measured.
	healthyRate = 20
	// neighborSite is the site that misbehaves.
	neighborSite = "neighbor"
	// isolationDuration gives 400 samples at healthyRate.
	isolationDuration = 20 * time.Second
	setupConcurrency  = 8
)

// isolationRun is one Postern process with several sites, on a used database.
type isolationRun struct {
	*fixture
	env    *environment
	sender *service
	sites  *harness.Client // for sitesPath, with a key for all sites
}

// withIsolationRun calls measure with a running Postern that has neighborSite. Unlike compare, it runs once.
func (env *environment) withIsolationRun(ctx context.Context, measure func(*isolationRun) error) error {
	f, err := env.newFixture(ctx, neighborSite, 0)
	if err != nil {
		return err
	}
	defer f.close(ctx)
	r := &isolationRun{fixture: f, env: env}
	if err := r.startSender(ctx); err != nil {
		return err
	}
	err = measure(r)
	r.pool.close() // first, or the sender would wait for the hanging receivers
	if err != nil {
		return r.sender.stopAndWrapError(err)
	}
	r.stopSender()
	return nil
}

func (r *isolationRun) startSender(ctx context.Context) error {
	if err := r.env.postgres.checkpoint(ctx); err != nil {
		return err
	}
	sender, sites, err := r.env.servePosternWithKey(ctx, r.db, "--all-sites", sitesPath)
	if err == nil {
		r.sender, r.sites = sender, sites
	}
	return err
}

func (r *isolationRun) stopSender() {
	r.sites.Close()
	r.sender.stop()
}

// seedWhileStopped stops Postern, calls seed and starts Postern on a new port, which invalidates earlier clients.
func (r *isolationRun) seedWhileStopped(ctx context.Context, seed func() error) error {
	r.stopSender()
	if err := seed(); err != nil {
		return err
	}
	return r.startSender(ctx)
}

func (r *isolationRun) getSiteClient(slug string) *harness.Client {
	return r.sites.WithPath("/" + slug)
}

func (r *isolationRun) createSite(ctx context.Context, slug string) (*harness.Client, error) {
	return r.getSiteClient(slug), sendAndDiscard(ctx, r.sites, newPost("", fmt.Appendf(nil, `{"slug":%q}`, slug)))
}

// createSiteWithTraffic creates the site slug and returns a load of 1 KB events for it.
func (r *isolationRun) createSiteWithTraffic(ctx context.Context, slug string, profile loadProfile, settings controls) (*traffic, error) {
	if _, err := r.createSite(ctx, slug); err != nil {
		return nil, err
	}
	return r.addTraffic(ctx, slug, profile, kilobyte, settings)
}

// addTraffic adds a receiver that responds at once to the site slug, and returns a load of events for it.
func (r *isolationRun) addTraffic(ctx context.Context, slug string, profile loadProfile, eventBytes int, settings controls) (*traffic, error) {
	api, data, tracker := r.getSiteClient(slug), newPayloads(eventBytes), newDeliveryTracker(1)
	verifier, err := r.pool.newVerifier(slug)
	if err != nil {
		return nil, err
	}
	err = r.addHandler(ctx, api, newRecordingHandler(verifier, tracker, 0, data, 0), settings)
	return &traffic{profile, tracker, newHTTPEmitter(api, data, 1)}, err
}

// addHealthyTraffic returns healthyRate events a second for mainSite.
func (r *isolationRun) addHealthyTraffic(ctx context.Context, eventBytes int) (*traffic, error) {
	return r.addTraffic(ctx, mainSite, newRateProfile(healthyRate), eventBytes, controls{})
}

// addHandler serves handler on a new port and creates a receiver for it through api.
func (r *isolationRun) addHandler(ctx context.Context, api *harness.Client, handler http.HandlerFunc, settings controls) error {
	input, err := r.pool.open(handler)
	if err != nil {
		return err
	}
	input.controls = settings
	_, err = createReceiver(ctx, api, input)
	return err
}

// createNeighborSites creates siteCount sites, each with receiversPerSite receivers from input.
func (r *isolationRun) createNeighborSites(ctx context.Context, siteCount, receiversPerSite int, input receiverInput) error {
	return forEachConcurrently(ctx, siteCount, func(ctx context.Context, index int) error {
		api, err := r.createSite(ctx, formatNeighborSlug(index))
		for i := 0; i < receiversPerSite && err == nil; i++ {
			_, err = createReceiver(ctx, api, input)
		}
		return err
	})
}

// forEachConcurrently calls work for each index below count, setupConcurrency at a time.
func forEachConcurrently(ctx context.Context, count int, work func(ctx context.Context, index int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(setupConcurrency)
	for index := range count {
		group.Go(func() error { return work(ctx, index) })
	}
	return group.Wait()
}

// emitUnmeasured emits one batch of eventCount events, and retries while it is refused.
func emitUnmeasured(ctx context.Context, api *harness.Client, eventCount int, data payloads) error {
	emit := newHTTPEmitter(api, data, eventCount)
	return harness.RetryUntilSuccess(ctx, "events to be accepted", func() error { return emit(ctx, 0) })
}

func formatNeighborSlug(index int) string { return fmt.Sprint(neighborSite, "-", index) }

// newEventRequest returns the request that emits one event with data.
func newEventRequest(data []byte) harness.Request {
	return newPost("/events", fmt.Appendf(nil, `{"event":%q,"data":%s}`, eventName, data))
}
