// Package modeltest opens stores for tests, each on its own database.
package modeltest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/database"
	"postern/models/dbtest"
	"postern/models/stores"
)

// SecretKey is the key of every test store.
const SecretKey = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="

// Actor is who makes changes in tests.
const Actor models.Actor = "admin@example.com"

// GetFullURL returns a test store's URL as an admin reads it.
func GetFullURL(url models.ReceiverURL) string {
	secretCipher, _ := database.NewSecretCipher(SecretKey) // the constant is valid
	return models.NewURLAccess(secretCipher, models.Admin).Format(url)
}

// New returns a store on a fresh database, and its site main.
func New(t testing.TB) (*stores.Stores, models.Site) {
	t.Helper()
	return Open(t, stores.Config{DatabaseURL: dbtest.URL(t)})
}

// Open returns a store that is closed when the test ends, and its site main.
func Open(t testing.TB, config stores.Config) (*stores.Stores, models.Site) {
	t.Helper()
	if config.SecretKey == "" {
		config.SecretKey = SecretKey
	}
	config.PasswordIterations = 1000
	store, err := stores.Open(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(store.Close)
	site, err := store.Sites.GetSite(t.Context(), "main")
	require.NoError(t, err)
	return store, site
}
