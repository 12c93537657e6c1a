package main

import (
	"context"
	"errors"
	"time"

	"postern/cmd/internal/harness"
)

const (
	historyReceivers = 5
	historySpan      = 29 * 24 * time.Hour // as in seed/history_plan.sql
)

func benchmarkHistory(ctx context.Context, env *environment, t *table) error {
	f, err := env.newFixture(ctx, mainSite, historyReceivers)
	if err != nil {
		return err
	}
	defer f.close(ctx)
	if err := f.seedHistory(ctx, env.scaleCount(5_000_000/historyReceivers)); err != nil {
		return err
	}
	return errors.Join(measureHistoryRequests(ctx, env, t, f), f.compareWithUnseeded(ctx, env, t, atLeast(0.8)), f.measurePruning(ctx, env, t))
}

// seedHistory stores eventCount events with a finished delivery for each receiver of f.site.
func (f *fixture) seedHistory(ctx context.Context, eventCount int) error {
	if err := f.seed(ctx, eventCount, "history_plan"); err != nil {
		return err
	}
	if err := f.seed(ctx, eventCount, "history_events", "history_deliveries", "history_attempts"); err != nil {
		return err
	}
	return f.vacuum(ctx)
}

// historyClient measures API and page requests against a large history.
type historyClient struct {
	*fixture
	table      *table
	runCount   int
	api, pages *harness.Client
}

func measureHistoryRequests(ctx context.Context, env *environment, t *table, f *fixture) error {
	if err := env.postgres.checkpoint(ctx); err != nil {
		return err
	}
	server, api, err := env.servePostern(ctx, f.db, mainSite)
	if err != nil {
		return err
	}
	defer server.stop()
	defer api.Close()
	pages, err := env.signIn(ctx, f.db, server)
	if err != nil {
		return err
	}
	defer pages.Close()

	h := historyClient{f, t, env.runCount, api, pages}
	failures := errors.Join(h.measureLookups(ctx), h.measureExports(ctx), h.measureRecoveries(ctx))
	usage, err := server.readMemory()
	if err == nil {
		t.addPeakMemoryRow("all of the above: ", sample{peak: usage.peak}, sample{})
	}
	return errors.Join(failures, err)
}

// reportMedian calls measureOnce once per run and prints the median.
func (h historyClient) reportMedian(measure string, expected target, measureOnce func(run int) (float64, error)) error {
	values := make([]float64, h.runCount)
	for run := range values {
		var err error
		if values[run], err = measureOnce(run); err != nil {
			return err
		}
	}
	h.table.add(row{measure: measure, postern: computeMedian(values), target: expected})
	return nil
}

// formatTimeAgo formats the time d ago as RFC 3339.
func formatTimeAgo(d time.Duration) string { return time.Now().Add(-d).UTC().Format(time.RFC3339) }
