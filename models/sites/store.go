// Package sites creates, changes, lists and deletes sites.
package sites

import (
	"context"

	"postern/models/auth"
	"postern/models/database"
)

// Store runs this package's queries.
type Store struct {
	db   *database.DB
	auth *auth.Store
}

// NewStore returns a Store on db.
func NewStore(db *database.DB, authStore *auth.Store) *Store {
	return &Store{db: db, auth: authStore}
}

// AnalyzeTables updates the statistics of sites and receivers, and so replaces the connection's cached plans.
func (s *Store) AnalyzeTables(ctx context.Context) error {
	return s.db.WithContext(ctx).Exec(`ANALYZE (SKIP_LOCKED) postern.sites, postern.receivers`).Error
}
