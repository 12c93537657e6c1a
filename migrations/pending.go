package migrations

import (
	"context"
	"database/sql"
)

// Pending is a migration that the database lacks.
type Pending struct {
	FileName string
	// IsIncompatible is true if the replicas that use the database now must be stopped first.
	IsIncompatible bool
}

// ListPending returns the migrations that Apply would run. It changes nothing, and takes no lock.
func ListPending(ctx context.Context, db *sql.DB) ([]Pending, error) {
	migrations, err := readMigrations(Files)
	if err != nil {
		return nil, err
	}
	var hasTable bool
	var storedVersion int
	if err = db.QueryRowContext(ctx, `SELECT `+hasMigrationsTableSQL).Scan(&hasTable); err == nil && hasTable {
		err = db.QueryRowContext(ctx, storedVersionSQL).Scan(&storedVersion)
	}
	if err != nil {
		return nil, err
	}
	var pending []Pending
	for _, m := range migrations {
		if m.version > storedVersion {
			pending = append(pending, Pending{m.fileName, m.isIncompatible() && storedVersion > 0})
		}
	}
	return pending, nil
}
