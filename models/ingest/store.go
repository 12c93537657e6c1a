// Package ingest validates events and stores them, with group commit.
package ingest

import (
	"postern/models/database"
	"postern/models/queue"
)

// Store runs this package's queries.
type Store struct {
	db       *database.DB
	queue    *queue.Store
	ingester *ingester
	tracer   Tracer
}

// NewStore returns a Store on db.
func NewStore(db *database.DB, queueStore *queue.Store) *Store {
	return &Store{db: db, queue: queueStore, ingester: newIngester()}
}
