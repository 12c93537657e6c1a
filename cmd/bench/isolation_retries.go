package main

import (
	"context"
	"net/http"
	"time"

	"postern/cmd/internal/harness"
)

// benchmarkWaitingRetries compares postern.emit before and after 20,000 receivers have each failed one attempt.
func benchmarkWaitingRetries(ctx context.Context, env *environment, t *table) error {
	return env.withIsolationRun(ctx, func(r *isolationRun) error {
		before, err := r.runSQLTraffic(ctx, "before")
		if err != nil {
			return err
		}
		receiverCount, err := r.createWaitingReceivers(ctx, env.scaleCount(200), 100)
		if err != nil {
			return err
		}
		if err := r.vacuum(ctx); err != nil {
			return err
		}
		percent, err := env.measureIdleCPU(ctx, r.sender)
		if err != nil {
			return err
		}
		after, err := r.runSQLTraffic(ctx, "after")
		if err != nil {
			return err
		}
		t.add(row{measure: "receivers that wait for a retry", postern: float64(receiverCount)})
		t.add(row{measure: "idle CPU, % of a core: Go + PostgreSQL", postern: percent.sender + percent.postgres, target: under(1.5)})
		t.addLossRows("postern.emit: ", after)
		actual, reference := after.summarizeAll(), before.summarizeAll()
		t.add(row{measure: "postern.emit: begin to arrival, p50 ms", postern: actual.p50, against: "none waiting", reference: reference.p50, target: atMost(1.25)})
		t.add(row{measure: "postern.emit: begin to arrival, p99 ms", postern: actual.p99, against: "none waiting", reference: reference.p99})
		return nil
	})
}

// runSQLTraffic creates the site slug and calls postern.emit for it at healthyRate.
func (r *isolationRun) runSQLTraffic(ctx context.Context, slug string) (*traffic, error) {
	load, err := r.createSiteWithTraffic(ctx, slug, newRateProfile(healthyRate), controls{})
	if err != nil {
		return nil, err
	}
	load.emit = newSQLEmitter(r.db, slug, newPayloads(kilobyte))
	return load, load.run(ctx, r.env.scaleDuration(isolationDuration))
}

// createWaitingReceivers returns once each receiver has responded 500 to one delivery, whose retry is hours away,
// and Postern has stored both the attempt and the receiver's health.
func (r *isolationRun) createWaitingReceivers(ctx context.Context, siteCount, receiversPerSite int) (receiverCount int, _ error) {
	input, err := r.pool.open(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	if err != nil {
		return 0, err
	}
	input.Retry = retrySettings{BaseSeconds: (24 * time.Hour).Seconds()}
	data := newPayloads(kilobyte)
	if err := r.createNeighborSites(ctx, siteCount, receiversPerSite, input); err != nil {
		return 0, err
	}
	err = forEachConcurrently(ctx, siteCount, func(ctx context.Context, index int) error {
		return emitUnmeasured(ctx, r.getSiteClient(formatNeighborSlug(index)), 1, data)
	})
	if err != nil {
		return 0, err
	}
	receiverCount = siteCount * receiversPerSite
	return receiverCount, harness.WaitForZero(ctx, "every receiver to fail an attempt", func() (int, error) {
		waitingCount, err := r.db.queryCount(ctx, `SELECT least(
			(SELECT count(DISTINCT receiver_id) FROM postern.queue WHERE attempts > 0 AND due_at > now() + '1 hour'),
			(SELECT count(*) FROM postern.health WHERE failing_since IS NOT NULL))`)
		return receiverCount - waitingCount, err
	})
}
