// Package receivers stores receivers' settings, subscriptions and credentials.
package receivers

import (
	"net/url"

	"postern/models/database"
)

// Store runs this package's queries.
type Store struct {
	db               *database.DB
	checkDestination func(site string, u *url.URL) error
}

// NewStore returns a Store on db.
func NewStore(db *database.DB, checkDestination func(site string, u *url.URL) error) *Store {
	return &Store{db: db, checkDestination: checkDestination}
}
