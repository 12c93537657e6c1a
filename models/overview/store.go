// Package overview aggregates traffic into time buckets and rankings, and tracks the running replicas.
package overview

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
