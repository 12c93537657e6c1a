// Package queue claims deliveries under leases, records their outcomes, and throttles receivers.
package queue

import (
	"postern/models/database"
)

// Store runs this package's queries.
type Store struct {
	db         *database.DB
	dispatcher Dispatcher
}

// NewStore returns a Store on db.
func NewStore(db *database.DB) *Store {
	return &Store{db: db, dispatcher: NoopDispatcher{}}
}
