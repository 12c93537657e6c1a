package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"postern/models/wait"
)

// snapshotHolder keeps vacuum from removing dead rows until ctx ends. That is no error.
type snapshotHolder func(ctx context.Context, r *isolationRun, t *table) error

func benchmarkLongTransaction(ctx context.Context, env *environment, t *table) error {
	return env.withIsolationRun(ctx, func(r *isolationRun) error { return r.measureSnapshot(ctx, t, 2*time.Minute, holdTransaction) })
}

func benchmarkBackups(ctx context.Context, env *environment, t *table) error {
	return env.withIsolationRun(ctx, func(r *isolationRun) error { return r.measureSnapshot(ctx, t, time.Minute, repeatBackup) })
}

// holdTransaction holds a snapshot and a transaction id.
func holdTransaction(ctx context.Context, r *isolationRun, _ *table) error {
	queryCtx := context.WithoutCancel(ctx)
	return pgx.BeginTxFunc(queryCtx, r.db, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(tx pgx.Tx) error {
		_, err := tx.Exec(queryCtx, "SELECT pg_current_xact_id()")
		if err == nil {
			<-ctx.Done()
		}
		return err
	})
}

// repeatBackup runs postern backup back to back. The end of ctx interrupts the last one.
func repeatBackup(ctx context.Context, r *isolationRun, t *table) error {
	for completedCount := 0; ; completedCount++ {
		path := r.env.getPath(fmt.Sprintf("%s-%d.dump", r.db.name, completedCount))
		_, err := r.env.runCLI(ctx, r.db, "", "backup", path)
		_ = os.Remove(path)
		if ctx.Err() != nil {
			t.add(row{measure: "backups completed", postern: float64(completedCount)})
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// snapshotPhases are the consecutive parts of a run.
type snapshotPhases struct{ warmUp, before, during, recovery, after period }

func (env *environment) planSnapshotPhases(holdDuration time.Duration) snapshotPhases {
	end := time.Now()
	appendPhase := func(duration time.Duration) period {
		start := end
		end = end.Add(env.scaleDuration(duration))
		return period{start, end}
	}
	return snapshotPhases{
		appendPhase(2 * time.Second), appendPhase(20 * time.Second), appendPhase(holdDuration), appendPhase(20 * time.Second), appendPhase(20 * time.Second),
	}
}

// measureSnapshot runs a busy site, a healthy site and an ordered receiver before, during and after hold.
func (r *isolationRun) measureSnapshot(ctx context.Context, t *table, holdDuration time.Duration, hold snapshotHolder) error {
	busyRate := r.env.scaleCount(4500)
	// The window keeps a backlog for the ordered receiver, so that it runs at its maximum rate.
	orderedProfile := loadProfile{clients: 4, batch: 1, window: 200}
	busy, busyErr := r.addTraffic(ctx, neighborSite, newRateProfile(float64(busyRate)), kilobyte, controls{})
	ordered, orderedErr := r.createSiteWithTraffic(ctx, "ordered", orderedProfile, controls{Ordered: true})
	healthy, healthyErr := r.addHealthyTraffic(ctx, kilobyte)
	if err := errors.Join(busyErr, orderedErr, healthyErr); err != nil {
		return err
	}

	phases := r.env.planSnapshotPhases(holdDuration)
	duration := phases.after.end.Sub(phases.warmUp.start)
	log.Printf("emitting %d events a second for %s", busyRate, duration)
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return runTogether(groupCtx, duration, busy, healthy, ordered) })
	group.Go(func() error {
		if err := wait.Sleep(groupCtx, time.Until(phases.during.start)); err != nil {
			return err
		}
		holdCtx, cancel := context.WithDeadline(groupCtx, phases.during.end)
		defer cancel()
		return hold(holdCtx, r, t)
	})
	if err := group.Wait(); err != nil {
		return err
	}

	t.addPhaseRows("healthy site: ", healthy, phases)
	busyPrefix := fmt.Sprintf("%d a second: ", busyRate)
	t.addPhaseRows(busyPrefix, busy, phases)
	before, after := busy.summarizePeriod(phases.before), busy.summarizePeriod(phases.after)
	t.add(row{measure: busyPrefix + "p50 ms after", postern: after.p50, against: "before", reference: before.p50, target: atMost(1.5)})
	t.add(row{measure: busyPrefix + "p99 ms after", postern: after.p99, against: "before", reference: before.p99, target: atMost(2)})
	t.add(row{measure: busyPrefix + "backlog at the end, ms to clear", postern: toMilliseconds(max(0, busy.summarizeAll().span-duration)), target: under(250)})
	t.addLossRows("ordered receiver: ", ordered)
	t.add(row{
		measure: "ordered receiver: " + perSecond + " during", postern: ordered.getArrivalRate(phases.during),
		against: "before", reference: ordered.getArrivalRate(phases.before), target: atLeast(0.5),
	})
	usage, err := r.sender.readMemory()
	if err == nil {
		t.addPeakMemoryRow("", sample{peak: usage.peak}, sample{})
	}
	return err
}

func (t *table) addPhaseRows(prefix string, load *traffic, phases snapshotPhases) {
	t.addLossRows(prefix, load)
	during := load.summarizePeriod(phases.during)
	t.add(row{measure: prefix + "p99 ms before", postern: load.summarizePeriod(phases.before).p99})
	t.add(row{measure: prefix + "p50 ms during", postern: during.p50})
	t.add(row{measure: prefix + "p99 ms during", postern: during.p99, target: under(250)})
	t.add(row{measure: prefix + "p99 ms in recovery", postern: load.summarizePeriod(phases.recovery).p99, target: under(250)})
}
