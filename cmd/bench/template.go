package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"postern/cmd/internal/harness"
)

// A template is loaded with templateEventCount events for each of templateReceiverCount receivers.
const (
	templateEventCount    = 6000
	templateReceiverCount = 10
)

// newUsedDatabase clones the template of sys, which it prepares on the first call.
func (env *environment) newUsedDatabase(ctx context.Context, sys system) (*database, error) {
	if env.templates[sys] == nil {
		template, err := env.prepareTemplate(ctx, sys)
		if err != nil {
			return nil, fmt.Errorf("prepare the used database of %s: %w", sys, err)
		}
		env.templates[sys] = template
	}
	return env.postgres.cloneDatabase(ctx, env.templates[sys])
}

// prepareTemplate returns a database that was loaded, drained, and then vacuumed and analysed with no delivery pending.
// Both systems keep their history: Postern its finished deliveries, River its completed jobs.
func (env *environment) prepareTemplate(ctx context.Context, sys system) (*database, error) {
	startedAt := time.Now()
	db, err := env.postgres.newDatabase(ctx)
	if err != nil {
		return nil, err
	}
	defer db.Close() // PostgreSQL cannot clone a database that has connections
	if err := env.loadAndDrain(ctx, sys, db); err != nil {
		return nil, err
	}
	if _, err := db.Exec(ctx, "VACUUM ANALYZE"); err != nil {
		return nil, err
	}
	log.Printf("prepared the used database of %s in %.1f s", sys, time.Since(startedAt).Seconds())
	return db, nil
}

func (env *environment) loadAndDrain(ctx context.Context, sys system, db *database) error {
	config := env.newDefaultConfig()
	config.database, config.receivers, config.maxRequests = db, templateReceiverCount, env.scaleCount(templateEventCount)
	run, err := env.setUp(ctx, sys, config)
	if err != nil {
		return err
	}
	defer run.tearDown()
	if _, err := run.emitAndWait(ctx, harness.WaitTimeout); err != nil {
		return err
	}
	return harness.WaitForZero(ctx, "the outcomes to be recorded", func() (int, error) { return db.countPending(ctx, sys) })
}
