// Package idempotency makes API calls and forms that create something safe to repeat.
// Events have their own keys, in package ingest.
package idempotency

import (
	"context"
	"errors"
	"time"

	"gorm.io/gorm"

	"postern/models/database"
)

// How long a repeated request returns the original result, and the secret in it.
const (
	resultLifetime = 24 * time.Hour
	secretLifetime = 10 * time.Minute
)

// Store runs this package's queries.
type Store struct {
	db *database.DB
}

// NewStore returns a Store on db.
func NewStore(db *database.DB) *Store {
	return &Store{db: db}
}

// PruneExpired deletes secrets older than secretLifetime, and results older than resultLifetime.
func (s *Store) PruneExpired(ctx context.Context) error {
	const condition = `expires_at <= now() ORDER BY expires_at`
	return errors.Join(s.db.DeleteInBatches(ctx, "idempotent_secrets", condition), s.db.DeleteInBatches(ctx, "idempotent_requests", condition))
}

// DeleteAll discards every record, in the transaction that changes the secret key.
func DeleteAll(tx *gorm.DB) error {
	return errors.Join(tx.Exec(`DELETE FROM postern.idempotent_requests`).Error, tx.Exec(`DELETE FROM postern.idempotent_secrets`).Error)
}
