// Package stores opens the database and constructs every store on it.
package stores

import (
	"context"
	"net/url"

	"postern/models/audit"
	"postern/models/auth"
	"postern/models/catalog"
	"postern/models/database"
	"postern/models/erasure"
	"postern/models/health"
	"postern/models/history"
	"postern/models/idempotency"
	"postern/models/ingest"
	"postern/models/overview"
	"postern/models/queue"
	"postern/models/receivers"
	"postern/models/redelivery"
	"postern/models/retention"
	"postern/models/settings"
	"postern/models/sites"
	"postern/models/usage"
)

// Config holds the parameters of Open.
type Config struct {
	DatabaseURL string
	// SecretKey is 32 bytes in base64.
	SecretKey string
	// PasswordIterations is left at 0 except by tests: under the race detector, the usual number takes seconds.
	PasswordIterations int
	// CheckDestination validates a receiver's URL when it is saved. Commands that save none leave it nil.
	CheckDestination func(site string, u *url.URL) error
}

// Stores holds one store of each package, all on DB.
type Stores struct {
	DB          *database.DB
	Ingest      *ingest.Store
	Queue       *queue.Store
	Receivers   *receivers.Store
	History     *history.Store
	Redelivery  *redelivery.Store
	Health      *health.Store
	Auth        *auth.Store
	Sites       *sites.Store
	Catalog     *catalog.Store
	Settings    *settings.Store
	Audit       *audit.Store
	Retention   *retention.Store
	Erasure     *erasure.Store
	Usage       *usage.Store
	Overview    *overview.Store
	Idempotency *idempotency.Store
}

// Open connects, migrates the schema, and checks the secret key against the database.
func Open(ctx context.Context, config Config) (*Stores, error) {
	db, err := database.Open(ctx, config.DatabaseURL, config.SecretKey)
	if err != nil {
		return nil, err
	}
	queueStore, authStore := queue.NewStore(db), auth.NewStore(db, config.PasswordIterations)
	return &Stores{
		DB:          db,
		Ingest:      ingest.NewStore(db, queueStore),
		Queue:       queueStore,
		Receivers:   receivers.NewStore(db, config.CheckDestination),
		History:     history.NewStore(db),
		Redelivery:  redelivery.NewStore(db, queueStore),
		Health:      health.NewStore(db),
		Auth:        authStore,
		Sites:       sites.NewStore(db, authStore),
		Catalog:     catalog.NewStore(db),
		Settings:    settings.NewStore(db),
		Audit:       audit.NewStore(db),
		Retention:   retention.NewStore(db),
		Erasure:     erasure.NewStore(db),
		Usage:       usage.NewStore(db),
		Overview:    overview.NewStore(db),
		Idempotency: idempotency.NewStore(db),
	}, nil
}

// Close releases the connections.
func (s *Stores) Close() { s.DB.Close() }
