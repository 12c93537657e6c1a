package main

import (
	"context"
	"time"

	"postern/models/wait"
)

// measurePruning starts Postern with a retention of one day, and counts the deliveries that it deletes.
func (f *fixture) measurePruning(ctx context.Context, env *environment, t *table) error {
	const countEventsSQL = "SELECT count(*) FROM postern.events"
	before, err := f.db.queryCount(ctx, countEventsSQL)
	if err != nil {
		return err
	}
	server, err := env.start(ctx, postern, "serve", "--database-url", f.db.url, "--retention", "1d")
	if err != nil {
		return err
	}
	startedAt := time.Now()
	err = wait.Sleep(ctx, 2*env.duration)
	server.stop()
	if err != nil {
		return err
	}
	elapsed := time.Since(startedAt)
	after, err := f.db.queryCount(ctx, countEventsSQL)
	if err == nil {
		t.add(row{measure: "pruning: " + perSecond, postern: float64((before-after)*historyReceivers) / elapsed.Seconds()})
	}
	return err
}
