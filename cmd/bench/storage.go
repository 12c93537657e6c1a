package main

import (
	"context"
	"errors"
	"log"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"postern/cmd/internal/harness"
)

// The bytes that 0.1.0 stored and logged for a 1 KB event with one delivery.
const (
	referenceStoredBytes = 1800
	referenceWALBytes    = 2500
)

// benchmarkStorage runs once. The WAL is counted from a checkpoint until the last outcome is recorded.
func benchmarkStorage(ctx context.Context, env *environment, t *table) error {
	config := env.newDefaultConfig()
	config.maxRequests = env.scaleCount(40_000)
	run, err := env.setUp(ctx, postern, config)
	if err != nil {
		return err
	}
	defer run.tearDown()
	sizesBefore, sizeErr := run.db.readRelationSizes(ctx)
	walBefore, walErr := run.db.readWALPosition(ctx)
	if err := errors.Join(sizeErr, walErr); err != nil {
		return err
	}
	if _, err := run.emitAndWait(ctx, harness.WaitTimeout); err != nil {
		return err
	}
	if err := harness.WaitForZero(ctx, "the outcomes to be recorded", func() (int, error) { return run.db.countPending(ctx, postern) }); err != nil {
		return err
	}
	walAfter, walErr := run.db.readWALPosition(ctx)
	_, vacuumErr := run.db.Exec(ctx, "VACUUM")
	sizesAfter, sizeErr := run.db.readRelationSizes(ctx)
	if err := errors.Join(walErr, vacuumErr, sizeErr); err != nil {
		return err
	}

	deliveryCount := float64(run.tracker.getCounts().events)
	var storedBytes float64
	for _, name := range slices.Sorted(maps.Keys(sizesAfter)) {
		growth := float64(sizesAfter[name]-sizesBefore[name]) / deliveryCount
		if storedBytes += growth; growth >= 0.5 {
			log.Printf("%6.0f bytes a delivery in %s", growth, name)
		}
	}
	t.add(row{measure: "stored bytes a delivery", postern: storedBytes, against: "0.1.0", reference: referenceStoredBytes, target: atMost(1.1)})
	t.add(row{
		measure: "WAL bytes a delivery", postern: float64(walAfter-walBefore) / deliveryCount,
		against: "0.1.0", reference: referenceWALBytes, target: atMost(1.1),
	})
	return nil
}

// readRelationSizes returns the bytes of each of Postern's indexes and tables, the latter with their TOAST data.
func (db *database) readRelationSizes(ctx context.Context) (map[string]int64, error) {
	rows, err := db.Query(ctx, `SELECT relname, pg_table_size(oid) FROM pg_class WHERE relnamespace = 'postern'::regnamespace AND relkind IN ('r', 'i')`)
	if err != nil {
		return nil, err
	}
	var name string
	var size int64
	sizes := map[string]int64{}
	_, err = pgx.ForEachRow(rows, []any{&name, &size}, func() error {
		sizes[name] = size
		return nil
	})
	return sizes, err
}

// readWALPosition returns the bytes of WAL that the server has written.
func (db *database) readWALPosition(ctx context.Context) (int, error) {
	return db.queryCount(ctx, "SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint")
}
