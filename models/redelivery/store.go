// Package redelivery resends, cancels and replays deliveries, runs recoveries, and sends test events.
package redelivery

import (
	"postern/models/database"
	"postern/models/queue"
)

// Store runs this package's queries.
type Store struct {
	db    *database.DB
	queue *queue.Store
}

// NewStore returns a Store on db.
func NewStore(db *database.DB, queueStore *queue.Store) *Store {
	return &Store{db: db, queue: queueStore}
}
