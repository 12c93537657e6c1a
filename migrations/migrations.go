// Package migrations holds the numbered SQL that builds the schema postern, and applies it.
package migrations

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"

	"github.com/pressly/goose/v3"
)

//go:embed *.sql
var files embed.FS

// The lock is held by a transaction, not a session: it works through PgBouncer, and a replica
// that is killed while migrating leaves nothing behind.
const takeLock = `SELECT pg_advisory_xact_lock(hashtextextended('postern.migrations', 0))`

// Apply brings the schema up to date. Any number of processes may call it at once.
func Apply(ctx context.Context, db *sql.DB) error {
	lock, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Rollback() }()
	if _, err := lock.ExecContext(ctx, takeLock); err != nil {
		return err
	}
	if err := createSchema(ctx, db); err != nil {
		return fmt.Errorf("create the schema postern: %w", err)
	}

	provider, err := goose.NewProvider(goose.DialectPostgres, db, files, goose.WithTableName("postern.migrations"))
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if stored > known {
		return fmt.Errorf("the database has schema version %d, and this Postern knows only up to %d: run a newer Postern", stored, known)
	}
	_, err = provider.Up(ctx)
	return err
}

// createSchema looks first, because even CREATE SCHEMA IF NOT EXISTS needs the right to create one.
func createSchema(ctx context.Context, db *sql.DB) error {
	var exists, suitable bool
	err := db.QueryRowContext(ctx, `
		SELECT to_regnamespace('postern') IS NOT NULL,
		       current_setting('server_encoding') = 'UTF8' AND current_setting('server_version_num')::int >= 150000`,
	).Scan(&exists, &suitable)
	if err != nil || exists {
		return err
	}
	if !suitable {
		return errors.New("the database must be PostgreSQL 15 or later, with the encoding UTF8")
	}
	_, err = db.ExecContext(ctx, `CREATE SCHEMA postern`)
	return err
}
