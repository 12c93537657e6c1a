// Package catalog describes event types.
package catalog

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
