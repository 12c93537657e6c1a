// Package auth stores users, members, sessions, one-time links and API keys.
package auth

import (
	"postern/models/database"
)

// Store runs this package's queries.
type Store struct {
	db        *database.DB
	keys      keyCache
	passwords hasher
}

// NewStore returns a Store on db.
func NewStore(db *database.DB, passwordIterations int) *Store {
	s := &Store{db: db, passwords: newHasher(passwordIterations)}
	s.keys.checkKeys = s.revalidateKeys
	return s
}
