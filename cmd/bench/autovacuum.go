package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"postern/cmd/internal/harness"
)

// changedAutovacuumSQL selects the autovacuum settings that differ from PostgreSQL's built-in defaults.
const changedAutovacuumSQL = `
	FROM pg_settings WHERE (name LIKE 'autovacuum%' OR name LIKE 'vacuum%' OR name = 'track_counts') AND setting <> boot_val`

// resetAutovacuum undoes the private database's autovacuum tuning, which an external database does not have.
func (p *postgres) resetAutovacuum(ctx context.Context) error {
	rows, _ := p.admin.Query(ctx, `SELECT format('ALTER SYSTEM SET %I = %L', name, boot_val)`+changedAutovacuumSQL)
	statements, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	for _, sql := range append(statements, "SELECT pg_reload_conf()") {
		if _, err := p.admin.Exec(ctx, sql); err != nil {
			return err
		}
	}
	return harness.RetryUntilSuccess(ctx, "the configuration reload", func() error { return p.checkAutovacuum(ctx) })
}

// checkAutovacuum returns an error that names each autovacuum setting that is not at its default.
func (p *postgres) checkAutovacuum(ctx context.Context) error {
	rows, _ := p.admin.Query(ctx, `SELECT format('%s is %s, expected %s', name, setting, boot_val)`+changedAutovacuumSQL)
	changes, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err == nil && len(changes) > 0 {
		err = fmt.Errorf("autovacuum settings must be PostgreSQL's defaults: %s", strings.Join(changes, "; "))
	}
	return err
}
