package database

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/stdlib"

	"postern/migrations"
)

// ListPendingMigrations connects without migrating, and returns the migrations that Open would apply.
func ListPendingMigrations(ctx context.Context, databaseURL string) ([]migrations.Pending, error) {
	pool, err := connect(ctx, databaseURL)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	db := stdlib.OpenDBFromPool(pool)
	defer db.Close()
	pending, err := migrations.ListPending(ctx, db)
	if err != nil {
		return nil, fmt.Errorf("list the pending migrations: %w", err)
	}
	return pending, nil
}
