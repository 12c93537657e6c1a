// Package erasure removes the data of events, by ID or by a value that they hold.
package erasure

import (
	"postern/models/database"
)

// Store runs this package's queries.
type Store struct {
	db *database.DB
}

// NewStore returns a Store on db.
func NewStore(db *database.DB) *Store {
	return &Store{db: db}
}
