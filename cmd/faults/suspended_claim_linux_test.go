package main

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/cmd/internal/harness"
)

// A claim commits only once its rows are written to the socket. If they fill the buffer of a replica that has stopped
// reading, they stay locked, with no lease that could expire.
func TestClaim_SuspendedReplicaHoldsNoRowLocks(t *testing.T) {
	t.Parallel()
	ctx, directory := t.Context(), newTestDirectory(t)
	binary, err := buildPostern(ctx, directory)
	require.NoError(t, err)
	env, err := newEnvironment(ctx, directory, binary, startDirectDatabase(t, directory), time.Minute)
	require.NoError(t, err)
	defer env.close()
	target, other := env.replicas[0], env.replicas[1]
	other.stop(syscall.SIGTERM)

	conn, err := pgx.Connect(ctx, env.databaseURL)
	require.NoError(t, err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, `
		CREATE FUNCTION block_update() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END $$;
		CREATE TRIGGER block_update BEFORE UPDATE ON postern.queue FOR EACH ROW EXECUTE FUNCTION block_update();
		SELECT pg_advisory_lock(1)`)
	require.NoError(t, err)
	const events = 10
	require.NoError(t, env.emitInTransaction(ctx, conn, env.tracker.newRequest(singleReceiverTopic, events, maxPadding), true))
	require.NoError(t, harness.RetryUntilSuccess(ctx, "a claim to block in the trigger", func() error {
		return conn.QueryRow(ctx, `SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted`).Scan()
	}))
	resume := target.suspend()
	_, err = conn.Exec(ctx, `SELECT pg_advisory_unlock(1)`)
	require.NoError(t, err)

	require.NoError(t, other.start(ctx))
	require.NoError(t, waitUntil(ctx, "the other replica to send", func() bool { return env.tracker.wasReceived(0, deewanReceiver) }))
	resume()
	totals, err := env.drainAndReconcile(ctx)
	require.NoError(t, err)
	assert.Equal(t, events, totals.arrived)
	assert.Empty(t, env.findings.listViolations())
}

func startDirectDatabase(t *testing.T, directory string) (url string) {
	n, err := newNode(filepath.Join(directory, "postgres"), rand.Text())
	require.NoError(t, err)
	t.Cleanup(n.close)
	free, err := harness.FindFreeAddress()
	require.NoError(t, err)
	n.host, n.port = "127.0.0.1", free.Port
	require.NoError(t, n.create(t.Context()))
	return fmt.Sprintf("postgres://postern:%s@%s/postern?sslmode=disable", n.password, free)
}
