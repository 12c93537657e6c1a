package database

import (
	"context"

	"gorm.io/gorm"
)

// RunInTransaction makes every query with work's context part of one transaction, which commits if work returns nil.
// If ctx already carries a transaction, work runs in a savepoint of that one.
func (db *DB) RunInTransaction(ctx context.Context, work func(context.Context) error) error {
	run := func(ctx context.Context) error {
		return db.Transaction(ctx, func(*gorm.DB) error { return work(ctx) })
	}
	if getDeferredTransaction(ctx) != nil {
		return run(ctx)
	}
	return db.RunDeferredTransaction(ctx, func(*gorm.DB) error { return nil }, run)
}

// RunExclusiveTransaction is RunInTransaction that first waits for every other transaction with the same lockName.
func (db *DB) RunExclusiveTransaction(ctx context.Context, lockName string, work func(context.Context) error) error {
	return db.RunInTransaction(ctx, func(ctx context.Context) error {
		if err := db.WithContext(ctx).Exec(`SELECT pg_advisory_xact_lock(hashtextextended(?, 0))`, lockName).Error; err != nil {
			return err
		}
		return work(ctx)
	})
}
