// Package schedulertest runs a scheduler within a test.
package schedulertest

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"postern/models/stores"
	"postern/scheduler"
	"postern/scheduler/egress"
)

// Run sends until stop is called or the test ends. Stop returns once the requests in flight are recorded.
func Run(t testing.TB, stores *stores.Stores, client *egress.Client) (stop func()) {
	t.Helper()
	return RunWithConfig(t, scheduler.Config{Stores: stores, Client: client})
}

// RunWithConfig is Run with other settings. Without config.Log, errors go to the test's output.
func RunWithConfig(t testing.TB, config scheduler.Config) (stop func()) {
	t.Helper()
	if config.Log == nil {
		config.Log = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	}
	s := scheduler.New(config)
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- s.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, <-stopped)
	})
	t.Cleanup(stop)
	return stop
}
