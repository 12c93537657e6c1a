package main

import (
	"context"
	"fmt"
	"time"
)

// benchmarkBacklog measures a low-rate site while another site's backlog drains at the maximum rate.
func benchmarkBacklog(ctx context.Context, env *environment, t *table) error {
	size := env.scaleCount(1_000_000)
	large, err := measureWithBacklog(ctx, env, size)
	if err != nil {
		return err
	}
	t.add(row{measure: "low-rate site: p50 ms", postern: large.p50})
	t.add(row{measure: "low-rate site: p99 ms", postern: large.p99, target: under(100)})
	t.add(row{measure: "busy site: " + perSecond, postern: large.rate})
	t.addPeakMemoryRow("", large, sample{})

	small, err := measureWithBacklog(ctx, env, size/10)
	if err != nil {
		return err
	}
	t.add(row{measure: "peak memory, MiB", postern: large.peak, against: "a tenth of the backlog", reference: small.peak, target: atMost(1.25)})
	return nil
}

// measureWithBacklog returns the low-rate site's sample, with the busy site's rate.
func measureWithBacklog(ctx context.Context, env *environment, size int) (sample, error) {
	f, err := env.newFixture(ctx, "busy", 1)
	if err != nil {
		return sample{}, err
	}
	defer f.close(ctx)
	config := env.newLowRateConfig()
	config.database = f.db
	results, err := env.compare(ctx, candidate{fmt.Sprint("postern, backlog of ", size), func(ctx context.Context) (sample, error) {
		if err := f.refillBacklog(ctx, size); err != nil {
			return sample{}, err
		}
		run, err := env.setUp(ctx, postern, config)
		if err != nil {
			return sample{}, err
		}
		defer run.tearDown()
		startedAt, before := time.Now(), f.arrivalCount.Load()
		s, err := run.measure(ctx)
		s.rate, s.cpu = float64(f.arrivalCount.Load()-before)/time.Since(startedAt).Seconds(), cpuTime{}
		return s, err
	}})
	if err != nil {
		return sample{}, err
	}
	return results[0], nil
}

// refillBacklog restores the number of pending deliveries to size.
func (f *fixture) refillBacklog(ctx context.Context, size int) error {
	queued, err := f.db.countPending(ctx, postern)
	if err != nil {
		return err
	}
	if err := f.seed(ctx, size-queued, "backlog"); err != nil {
		return err
	}
	return f.vacuum(ctx)
}
