package database

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"gorm.io/gorm"
)

// jobSettingsSQL applies to periodic jobs and to lookups on the hot path, as the SET clauses do to the SQL functions.
//
// Statistics can call a table empty when it has a million rows, and then every plan seems equally cheap. With
// these settings, a statement determines its own plan if it follows three rules:
//   - It reaches each table through a subquery with OFFSET 0, LIMIT or FOR UPDATE, which fixes the join order.
//   - Where several indexes fit, it selects one by ORDER BY, and writes x = a as x BETWEEN a AND a so that the order counts.
//   - It updates and deletes by ctid, or by a key that only one index has.
//
// The lock timeout keeps one locked row from stopping a job that serves every site.
const jobSettingsSQL = `
	SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
	       set_config('enable_sort', 'off', true), set_config('enable_incremental_sort', 'off', true),
	       set_config('jit', 'off', true), set_config('lock_timeout', '100ms', true)`

// RunJobTransaction is Transaction for a periodic job. It runs under jobSettingsSQL, on a connection that
// pages and API calls cannot exhaust.
func (db *DB) RunJobTransaction(ctx context.Context, work func(tx *gorm.DB) error) error {
	return db.jobs.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		if err := tx.Exec(jobSettingsSQL).Error; err != nil {
			return err
		}
		return work(tx)
	})
}

// QueryJob runs one statement as RunJobTransaction would, in a single round trip, and scans each row.
func QueryJob[T any](ctx context.Context, db *DB, scan pgx.RowToFunc[T], statement string, args ...any) (results []T, err error) {
	batch := NewTimedBatch(ctx)
	batch.Queue(jobSettingsSQL)
	batch.Queue(statement, args...).Query(func(rows pgx.Rows) (err error) {
		results, err = pgx.CollectRows(rows, scan)
		return err
	})
	err = db.Pool.SendBatch(ctx, batch).Close()
	return results, err
}

// ExecJob is QueryJob for a statement that returns no rows.
func (db *DB) ExecJob(ctx context.Context, statement string, args ...any) error {
	_, err := QueryJob(ctx, db, pgx.RowTo[bool], statement, args...)
	return err
}

// QueryJobRow is QueryJob for a statement that returns one row. The statement runs when Scan is called.
func (db *DB) QueryJobRow(ctx context.Context, statement string, args ...any) pgx.Row {
	return scanFunc(func(destinations ...any) error {
		scan := func(row pgx.CollectableRow) (bool, error) { return true, row.Scan(destinations...) }
		rows, err := QueryJob(ctx, db, scan, statement, args...)
		if err == nil && len(rows) == 0 {
			return pgx.ErrNoRows
		}
		return err
	})
}

type scanFunc func(destinations ...any) error

func (f scanFunc) Scan(destinations ...any) error { return f(destinations...) }

// NewTimedBatch returns a batch, and so one transaction, whose statements PostgreSQL cancels after three
// quarters of the time until ctx's deadline. A slow statement then fails with an error that models.IsTimeout
// recognises, and is known to be rolled back. Reaching the deadline means that the database did not respond.
func NewTimedBatch(ctx context.Context) *pgx.Batch {
	batch := &pgx.Batch{}
	if deadline, ok := ctx.Deadline(); ok {
		timeout := time.Until(deadline) * 3 / 4
		batch.Queue(`SELECT set_config('statement_timeout', $1, true)`, strconv.FormatInt(max(timeout.Milliseconds(), 1), 10))
	}
	return batch
}

// DeleteInBatches deletes the rows of a table that meet condition, which may end in an ORDER BY, a thousand
// in each transaction. It skips locked rows, so it can neither wait nor deadlock.
func (db *DB) DeleteInBatches(ctx context.Context, table, condition string, args ...any) error {
	const batchSize = 1000
	for {
		deleted, err := QueryJob(ctx, db, pgx.RowTo[bool], fmt.Sprintf(`
			DELETE FROM postern.%[1]s WHERE ctid = ANY (ARRAY(SELECT ctid FROM postern.%[1]s WHERE %[2]s LIMIT %[3]d FOR UPDATE SKIP LOCKED))
			RETURNING true`, table, condition, batchSize), args...)
		if err != nil || len(deleted) < batchSize {
			return err
		}
	}
}
