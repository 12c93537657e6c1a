// Package usage aggregates and lists the daily counts of each site's events and deliveries.
package usage

import (
	"sync/atomic"

	"postern/models/database"
)

// Store runs this package's queries.
type Store struct {
	db           *database.DB
	sqlEmitCount atomic.Int64
}

// NewStore returns a Store on db.
func NewStore(db *database.DB) *Store {
	return &Store{db: db}
}
