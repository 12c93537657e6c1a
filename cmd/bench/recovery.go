package main

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"postern/cmd/internal/harness"
)

const (
	recoveryResponseDelay = 100 * time.Millisecond
	// recoveryCeiling is the deliveries a second that the default max_in_flight, 64, allows at recoveryResponseDelay.
	recoveryCeiling = 640
	freshEventRate  = 10
)

// recoveryScenario is one way to send old events to a receiver.
type recoveryScenario struct {
	name string
	// seeds are run in order.
	seeds []string
	// path and bodyFormat, which takes the receiver's id, are the request that starts it. A backlog needs none.
	path, bodyFormat string
}

var recoveryScenarios = []recoveryScenario{
	{name: "backlog", seeds: []string{"backlog"}},
	{"replay", []string{"backlog", "fail_pending"}, "/dead-letters/replay", `{"receiver_id":%q}`},
	{"backfill", []string{"backlog", "delete_pending"}, "/recoveries", `{"kind":"backfill","receiver_id":%q}`},
}

func benchmarkRecovery(ctx context.Context, env *environment, t *table) error {
	var candidates []candidate
	for _, scenario := range recoveryScenarios {
		candidates = append(candidates, candidate{"postern, " + scenario.name, func(ctx context.Context) (result sample, err error) {
			err = env.withIsolationRun(ctx, func(r *isolationRun) (err error) {
				result, err = r.measureRecoveryScenario(ctx, scenario)
				return err
			})
			return result, err
		}})
	}
	results, err := env.compare(ctx, candidates...)
	if err != nil {
		return err
	}
	backlog := results[0]
	for i, result := range results[1:] {
		prefix := recoveryScenarios[i+1].name + ": "
		t.add(row{measure: prefix + perSecond, postern: result.rate, against: "backlog", reference: backlog.rate, target: atLeast(0.9)})
		t.add(row{measure: prefix + "fresh events, p50 ms", postern: result.p50, against: "backlog", reference: backlog.p50})
		// A fresh event may wait for one response before its own.
		t.add(row{measure: prefix + "fresh events, p99 ms", postern: result.p99, against: "backlog", reference: backlog.p99, target: under(250)})
	}
	return nil
}

// seededArrivals is a receiver that takes recoveryResponseDelay, and records when seeded deliveries arrive.
type seededArrivals struct {
	mu    sync.Mutex
	count int
	// span is from the start of the first request to the end of the last.
	span period
}

func (a *seededArrivals) handle(w http.ResponseWriter, _ *http.Request) {
	startedAt := time.Now()
	time.Sleep(recoveryResponseDelay)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.count++; a.count == 1 {
		a.span.start = startedAt
	}
	a.span.end = time.Now()
	w.WriteHeader(http.StatusNoContent)
}

// waitForCount returns the span once count deliveries have arrived.
func (a *seededArrivals) waitForCount(ctx context.Context, count int) (span period, err error) {
	err = harness.WaitUntil(ctx, "seeded deliveries", 5*time.Millisecond, func() (bool, error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		span = a.span
		return a.count >= count, nil
	})
	return span, err
}

// measureRecoveryScenario returns the rate of all deliveries while the seeded ones arrive, and the latency of fresh events meanwhile.
func (r *isolationRun) measureRecoveryScenario(ctx context.Context, scenario recoveryScenario) (sample, error) {
	var seeded seededArrivals
	data, tracker, count := newPayloads(kilobyte), newDeliveryTracker(1), max(1, int(recoveryCeiling*r.env.duration.Seconds()))
	verifier, err := r.pool.newVerifier(r.site)
	if err != nil {
		return sample{}, err
	}
	handleFresh := newRecordingHandler(verifier, tracker, 0, data, recoveryResponseDelay)
	input, err := r.pool.open(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("X-Deewan-Event") == eventName {
			handleFresh(w, request)
		} else {
			seeded.handle(w, request)
		}
	})
	if err != nil {
		return sample{}, err
	}
	receiverID, err := createReceiver(ctx, r.getSiteClient(r.site), input)
	if err != nil {
		return sample{}, err
	}
	err = r.seedWhileStopped(ctx, func() error {
		for _, file := range scenario.seeds {
			if err := r.seed(ctx, count, file); err != nil {
				return err
			}
		}
		return nil
	})
	api := r.getSiteClient(r.site)
	if err == nil && scenario.path != "" {
		err = sendAndDiscard(ctx, api, newPost(scenario.path, fmt.Appendf(nil, scenario.bodyFormat, receiverID)))
	}
	if err == nil {
		_, err = seeded.waitForCount(ctx, 1)
	}
	if err != nil {
		return sample{}, err
	}

	var span period
	fresh := &traffic{newRateProfile(freshEventRate), tracker, newHTTPEmitter(api, data, 1)}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return fresh.run(ctx, r.env.duration) })
	group.Go(func() (err error) {
		span, err = seeded.waitForCount(ctx, count)
		return err
	})
	err = group.Wait()
	latency := tracker.summarizeAll()
	return sample{rate: float64(count)/span.end.Sub(span.start).Seconds() + tracker.getArrivalRate(span), p50: latency.p50, p99: latency.p99}, err
}
