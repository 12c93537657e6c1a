package database

import (
	"context"

	"gorm.io/gorm"
)

// deferredTransaction travels in a context. It is not safe for concurrent use.
type deferredTransaction struct {
	tx          *gorm.DB // nil until the first call of Transaction
	onBegin     func(tx *gorm.DB) error
	afterCommit []func()
}

type deferredTransactionKey struct{}

func getDeferredTransaction(ctx context.Context) *deferredTransaction {
	deferred, _ := ctx.Value(deferredTransactionKey{}).(*deferredTransaction)
	return deferred
}

// RunDeferredTransaction makes all calls of Transaction with work's context savepoints of one transaction, which
// commits if work returns nil. The first call begins it and runs onBegin, so earlier reads hold no connection.
func (db *DB) RunDeferredTransaction(ctx context.Context, onBegin func(tx *gorm.DB) error, work func(context.Context) error) error {
	deferred := &deferredTransaction{onBegin: onBegin}
	defer func() {
		if deferred.tx != nil {
			deferred.tx.Rollback() // no effect after Commit
		}
	}()
	if err := work(context.WithValue(ctx, deferredTransactionKey{}, deferred)); err != nil || deferred.tx == nil {
		return err
	}
	if err := deferred.tx.Commit().Error; err != nil {
		return err
	}
	for _, callback := range deferred.afterCommit {
		callback()
	}
	return nil
}

// WithContext starts a GORM query, within ctx's deferred transaction if that has begun.
func (db *DB) WithContext(ctx context.Context) *gorm.DB {
	if deferred := getDeferredTransaction(ctx); deferred != nil && deferred.tx != nil {
		return deferred.tx.WithContext(ctx)
	}
	return db.orm.WithContext(ctx)
}

// Transaction commits if work returns nil, and rolls back otherwise. See also RunDeferredTransaction.
func (db *DB) Transaction(ctx context.Context, work func(tx *gorm.DB) error) error {
	deferred := getDeferredTransaction(ctx)
	if deferred == nil {
		return db.WithContext(ctx).Transaction(work)
	}
	if deferred.tx == nil {
		tx := db.orm.WithContext(ctx).Begin()
		if tx.Error != nil {
			return tx.Error
		}
		deferred.tx = tx
		if err := deferred.onBegin(tx); err != nil {
			return err
		}
	}
	return runInSavepoint(db.WithContext(ctx), work)
}

// runInSavepoint releases its savepoint, which GORM's Transaction does not. Each would otherwise nest in the one
// before, and PostgreSQL's visibility checks take time in proportion to that depth.
func runInSavepoint(tx *gorm.DB, work func(tx *gorm.DB) error) error {
	if err := tx.Exec(`SAVEPOINT nested`).Error; err != nil {
		return err
	}
	if err := work(tx); err != nil {
		tx.Exec(`ROLLBACK TO nested`) // if this fails, so does every later statement
		tx.Exec(`RELEASE nested`)
		return err
	}
	return tx.Exec(`RELEASE nested`).Error
}

// RunAfterCommit runs callback once ctx's deferred transaction has committed, or at once if ctx has none.
func RunAfterCommit(ctx context.Context, callback func()) {
	if deferred := getDeferredTransaction(ctx); deferred != nil {
		deferred.afterCommit = append(deferred.afterCommit, callback)
		return
	}
	callback()
}
