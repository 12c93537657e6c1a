package main

import (
	"context"
	"errors"
)

func benchmarkIdleSites(ctx context.Context, env *environment, t *table) error {
	f, err := env.newFixture(ctx, "idle", 0)
	if err != nil {
		return err
	}
	defer f.close(ctx)
	if err := f.createIdleSites(ctx, env, env.scaleCount(10_000)); err != nil {
		return err
	}
	if err := f.vacuum(ctx); err != nil {
		return err
	}
	// Idle usage is measured first, while autovacuum has no work.
	return errors.Join(reportIdleUsage(ctx, env, t, f), f.compareWithUnseeded(ctx, env, t, atLeast(0.9)))
}

// createIdleSites creates siteCount sites with one receiver each.
func (f *fixture) createIdleSites(ctx context.Context, env *environment, siteCount int) error {
	input, err := f.pool.open(newCountingHandler(&f.arrivalCount))
	if err != nil {
		return err
	}
	r := &isolationRun{fixture: f, env: env}
	if err := r.startSender(ctx); err != nil {
		return err
	}
	defer r.stopSender()
	return r.createNeighborSites(ctx, siteCount, 1, input)
}

// reportIdleUsage measures, once, a Postern that has no work.
func reportIdleUsage(ctx context.Context, env *environment, t *table, f *fixture) error {
	server, _, err := env.servePostern(ctx, f.db, f.site)
	if err != nil {
		return err
	}
	defer server.stop()
	percent, cpuErr := env.measureIdleCPU(ctx, server)
	usage, err := server.readMemory()
	if err := errors.Join(cpuErr, err); err != nil {
		return err
	}
	t.add(row{measure: "idle CPU, % of a core: Go", postern: percent.sender})
	t.add(row{measure: "idle CPU, % of a core: Go + PostgreSQL", postern: percent.sender + percent.postgres, target: under(1)})
	t.add(row{measure: "idle memory, MiB", postern: usage.now, target: under(idleMemoryLimit)})
	return nil
}
