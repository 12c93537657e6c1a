package database_test

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"postern/models"
	"postern/models/dbtest"
	"postern/models/modeltest"
	"postern/models/redelivery"
	"postern/models/stores"
)

func TestOpen_MigratesConcurrently(t *testing.T) {
	t.Parallel()
	config := stores.Config{DatabaseURL: dbtest.URL(t), SecretKey: modeltest.SecretKey}
	var replicas errgroup.Group
	for range 4 {
		replicas.Go(func() error {
			store, err := stores.Open(t.Context(), config)
			if err == nil {
				store.Close()
			}
			return err
		})
	}
	require.NoError(t, replicas.Wait())
}

func TestOpen_RejectsInvalidConfiguration(t *testing.T) {
	t.Parallel()
	url := dbtest.URL(t)
	modeltest.Open(t, stores.Config{DatabaseURL: url})

	_, err := stores.Open(t.Context(), stores.Config{DatabaseURL: url})
	require.ErrorContains(t, err, "openssl rand -base64 32")
	_, err = stores.Open(t.Context(), stores.Config{DatabaseURL: url, SecretKey: modeltest.OtherSecretKey})
	require.ErrorIs(t, err, models.ErrWrongSecretKey)
	_, err = stores.Open(t.Context(), stores.Config{DatabaseURL: "postgres://app:hunter2%zz@[", SecretKey: modeltest.OtherSecretKey})
	require.ErrorContains(t, err, "not valid")
	require.NotContains(t, err.Error(), "hunter2")

	_, err = stores.Open(t.Context(), stores.Config{DatabaseURL: url + "&pool_max_conns=1", SecretKey: modeltest.SecretKey})
	require.ErrorContains(t, err, "pool_max_conns")
	_, err = stores.Open(t.Context(), stores.Config{DatabaseURL: url + "&default_transaction_isolation=serializable", SecretKey: modeltest.SecretKey})
	require.ErrorContains(t, err, "ALTER ROLE")

	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer func() { require.NoError(t, conn.Close(t.Context())) }()
	_, err = conn.Exec(t.Context(), `INSERT INTO postern.migrations (version_id, is_applied) VALUES (9999, true);
		CREATE OR REPLACE FUNCTION postern.min_schema_version() RETURNS integer RETURN 9999`)
	require.NoError(t, err)
	_, err = stores.Open(t.Context(), stores.Config{DatabaseURL: url, SecretKey: modeltest.SecretKey})
	require.ErrorContains(t, err, "run a newer Postern")
}

func TestOpen_AcceptsLibpqAndPrismaParameters(t *testing.T) {
	t.Parallel()
	const query = "&keepalives=1&keepalives_idle=30&tcp_user_timeout=9000&gssencmode=disable&schema=public&pgbouncer=true&connection_limit=1"
	url := dbtest.URL(t)
	for _, base := range []string{url, dbtest.PgBouncer(t, url)} {
		modeltest.OpenDatabase(t, base+query).SendEvent("a", `{}`)
	}
}

func TestPool_BlockedReadsLeaveConnectionsForIngestion(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	receiver := d.AddReceiver(models.ReceiverInput{})
	tx := d.Begin(`LOCK postern.recoveries`)

	var readers errgroup.Group
	for range 40 {
		readers.Go(func() error {
			_, err := d.Redelivery.ListRecoveries(t.Context(), d.Main, [16]byte{}, models.Paging{})
			return err
		})
	}
	d.WaitForSessions(8, `wait_event_type = 'Lock'`)
	d.SendEvent("a", `{}`)
	require.Len(t, modeltest.ClaimDueDeliveries(t, d), 1)
	require.NoError(t, d.Queue.ThrottleReceiver(t.Context(), receiver.ID, 0, true), "recording waits for this")
	require.NoError(t, tx.Rollback(t.Context()))
	require.NoError(t, readers.Wait())
}

// In a local time zone, the end of 9999 can fall in a year that JSON cannot encode, and 1900 is off by seconds.
func TestOpen_ScansTimesInUTC(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	stored, err := d.History.GetEvent(t.Context(), d.Main, d.SendEvent("a", `{}`).ID)
	require.NoError(t, err)
	require.Same(t, time.UTC, stored.OccurredAt.Location())
}

func TestStartRecovery_RejectsYearOutOfRange(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	receiver := d.AddReceiver(models.ReceiverInput{})
	for _, text := range []string{"0000-01-01T00:00:00+07:00", "9999-12-31T23:59:59-07:00"} {
		since, err := models.ParseBound("since", text, time.UTC)
		require.NoError(t, err)
		_, err = d.Redelivery.StartRecovery(t.Context(), d.Main, modeltest.Actor, redelivery.RecoveryInput{Kind: redelivery.RecoverResend, ReceiverID: receiver.ID, Since: since})
		require.True(t, models.IsKind(err, models.Invalid), text)
	}
}

func TestOpen_SetsKeepalivesOnlyWithoutPooler(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.Exec(`
		CREATE FUNCTION source() RETURNS text RETURN (SELECT source FROM pg_settings WHERE name = 'tcp_keepalives_idle');
		ALTER TABLE postern.events ADD keepalives text DEFAULT source()`)
	d.SendEvent("direct", `{}`)
	assert.Equal(t, 1, d.CountRows("events WHERE name = 'direct' AND keepalives = 'session'"))

	pooled := modeltest.OpenDatabase(t, dbtest.PgBouncer(t, d.URL))
	pooled.SendEvent("pooled", `{}`)
	assert.Equal(t, 1, d.CountRows("events WHERE name = 'pooled' AND keepalives = 'default'"))
}
