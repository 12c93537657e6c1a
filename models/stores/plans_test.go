package stores_test

import (
	"crypto/rand"
	_ "embed"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/catalog"
	"postern/models/health"
	"postern/models/modeltest"
	"postern/models/queue"
	"postern/models/redelivery"
)

//go:embed testdata/fill.sql
var fillSQL string

const (
	fillerRowCount = 20_000
	// A filled table has over 500 pages, and each statement below handles a few rows.
	maxBuffersPerCall = 300
)

// Autovacuum analyses a table at any moment, so a plan must be cheap under any statistics. Each case runs the
// statements once to cache their plans, changes the tables, and then counts the buffers that they read.
func TestPlans_DoNotDependOnStatistics(t *testing.T) {
	for name, prepare := range map[string]func(*planFixture){
		"never analysed": func(f *planFixture) {
			f.runStatements()
			f.Exec(fillSQL)
		},
		"analysed new, then large": func(f *planFixture) {
			f.Exec(`VACUUM ANALYZE`)
			f.runStatements()
			f.Exec(fillSQL)
		},
		"analysed emptied, then large": func(f *planFixture) {
			f.Exec(fillSQL)
			f.deleteFiller()
			f.Exec(`VACUUM (ANALYZE, TRUNCATE off)`)
			f.runStatements()
			f.Exec(fillSQL)
		},
		"analysed large, then emptied": func(f *planFixture) {
			f.Exec(fillSQL + `ANALYZE`)
			f.runStatements()
			f.deleteFiller()
			// Vacuum removes the dead rows, and the analysed row counts are then restored.
			f.Exec(`CREATE TABLE counts AS SELECT oid, reltuples FROM pg_class WHERE relnamespace = 'postern'::regnamespace`)
			f.Exec(`VACUUM (TRUNCATE off)`)
			f.Exec(`UPDATE pg_class c SET reltuples = counts.reltuples FROM counts WHERE c.oid = counts.oid`)
		},
		"analysed large": func(f *planFixture) { f.Exec(fillSQL + `ANALYZE`) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newPlanFixture(t)
			prepare(f)
			f.runStatements() // planning reads system tables, and the first poll reads every new row
			f.Exec(`SELECT pg_stat_statements_reset(0, (SELECT oid FROM pg_database WHERE datname = current_database()))`)
			f.runStatements()
			f.assertBuffersBounded()
		})
	}
}

type planFixture struct {
	*modeltest.Database
	t          *testing.T
	pollCursor queue.PollCursor
}

func newPlanFixture(t *testing.T) *planFixture {
	f := &planFixture{Database: modeltest.NewParallelDatabase(t), t: t}
	f.Exec(`
		CREATE EXTENSION pg_stat_statements;
		DO $$ DECLARE name text; BEGIN
			FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'postern' LOOP
				EXECUTE format('ALTER TABLE postern.%I SET (autovacuum_enabled = false)', name);
			END LOOP;
		END $$`)
	return f
}

// deleteFiller empties every table, but for the single-row tables and the sites main and _operator.
func (f *planFixture) deleteFiller() {
	f.Exec(`
		SET LOCAL session_replication_role = replica; -- no foreign key checks
		DO $$ DECLARE name text; BEGIN
			FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'postern' AND tablename NOT IN ('installation', 'settings', 'catalog_scan', 'migrations', 'sites') LOOP
				EXECUTE format('DELETE FROM postern.%I', name);
			END LOOP;
		END $$;
		DELETE FROM postern.sites WHERE slug NOT IN ('main', '_operator')`)
}

func (f *planFixture) assertBuffersBounded() {
	type statement struct {
		Query          string
		BuffersPerCall int
	}
	f.Exec(`SELECT /* control */ count(*) FROM postern.queue WHERE last_error = ''`)
	rows, _ := f.SQL.Query(f.t.Context(), `
		SELECT query, (shared_blks_hit + shared_blks_read) / calls FROM pg_stat_statements
		WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())`)
	statements, err := pgx.CollectRows(rows, pgx.RowToStructByPos[statement])
	require.NoError(f.t, err)
	var allQueries string
	for _, s := range statements {
		allQueries += s.Query
		switch {
		case strings.Contains(s.Query, "/* control */"):
			assert.Greater(f.t, s.BuffersPerCall, maxBuffersPerCall, "a scan of the table must exceed the limit")
		case strings.Contains(s.Query, "SELECT id FROM postern.sites s WHERE (SELECT id FROM postern.events"):
			assert.Less(f.t, s.BuffersPerCall, 5*fillerRowCount, "pruning probes each site once")
		case strings.Contains(s.Query, "UPDATE postern.catalog_scan"):
			assert.Less(f.t, s.BuffersPerCall, 5*1000, "the scan for event names probes 1,000 sites")
		case strings.Contains(s.Query, "count(*) AS backlog FROM postern.queue"):
			assert.Less(f.t, s.BuffersPerCall, 3*fillerRowCount, "the backlog sample counts the queue once")
		case strings.Contains(s.Query, "postern.aggregate_traffic("), strings.Contains(s.Query, "postern.prune_traffic("):
			assert.Less(f.t, s.BuffersPerCall, 2000, "each writes dozens of rows, and a scan of the increments or the buckets reads over 2,000 pages")
		case strings.Contains(s.Query, "reltuples"):
			assert.Less(f.t, s.BuffersPerCall, 3*fillerRowCount, "the gauges count up to a fixed number of rows")
		case !strings.Contains(s.Query, "/* set-up */"):
			assert.LessOrEqual(f.t, s.BuffersPerCall, maxBuffersPerCall, s.Query)
		}
	}
	for _, function := range []string{"insert_events", "emit", "poll_due_receivers", "list_due_receivers", "claim_deliveries", "record_outcomes", "prune_events", "erase_events", "aggregate_usage", "aggregate_traffic", "prune_traffic"} {
		assert.Contains(f.t, allQueries, "postern."+function+"(")
	}
}

// runStatements runs every statement of the hot path and of the periodic jobs, with work for each to do.
func (f *planFixture) runStatements() {
	t, ctx := f.t, f.t.Context()
	name := rand.Text()
	events := &[]string{name}
	plain := f.AddReceiver(models.ReceiverInput{Events: events, Filter: new(`!exists($.skip)`), DisableAfterDays: new(1)})
	throttled := f.AddReceiver(models.ReceiverInput{Events: events, Ordered: new(true), RatePerSecond: new(1000.0)})
	key, err := f.Auth.CreateKey(ctx, f.Main, modeltest.Actor, "", auth.ScopeEmit)
	require.NoError(t, err)
	f.Auth.InvalidateKeyCache() // a second entry would start a concurrent revalidation, on a connection with no cached plans
	_, err = f.Auth.AuthenticateKey(ctx, key.Token, "main")
	require.NoError(t, err)
	require.NoError(t, f.Auth.RevalidateKeyCache())

	for range 2 { // the second is a repeat
		_, _, err = f.Ingest.Emit(ctx, f.Main, name, modeltest.NewEvent(name, `{}`))
		require.NoError(t, err)
	}
	// A session's first call reads system tables, and the pool may open a session at any time.
	tx := f.Begin(`SELECT /* set-up */ postern.emit('main', 'warm-up', '{}', $1 || '-warm-up', NULL)`, name)
	_, err = tx.Exec(ctx, `SELECT postern.emit('main', $1, '{}', $1 || '-sql')`, name)
	require.NoError(t, err)
	require.NoError(t, tx.Commit(ctx))
	_, f.pollCursor, err = f.Queue.PollDueReceivers(ctx, f.pollCursor)
	require.NoError(t, err)
	_, _, err = f.Receivers.ListTargets(ctx, []models.ID{plain.ID, throttled.ID})
	require.NoError(t, err)
	for _, state := range []models.State{queue.Released, models.Pending, models.Failed, models.Delivered} {
		claims := modeltest.ClaimDueDeliveries(t, f.Database)
		require.NotEmpty(t, claims, state)
		modeltest.RecordOutcomes(t, f.Database, state, claims...)
		f.Exec(`UPDATE /* set-up */ postern.queue SET due_at = least(due_at, now()), locked_until = NULL WHERE event = $1`, name)
		f.Exec(`UPDATE /* set-up */ postern.receiver_throttles SET next_send_at = '-infinity' WHERE receiver_id = $1`, throttled.ID)
	}

	_, err = f.Catalog.PutEntry(ctx, modeltest.Actor, "known", catalog.EntryInput{})
	require.NoError(t, err)
	require.NoError(t, f.Catalog.ScanEmittedNames(ctx))

	f.runBatchAndPollStatements()
	f.runRecoveryStatements()
	f.runUsageAndErasureStatements()
	f.runHealthStatements(plain)
	f.runOverviewStatements()
	f.runRetentionStatements()
}

// runRecoveryStatements runs each kind of recovery on one event. Counting is not periodic, so the rows are inserted.
func (f *planFixture) runRecoveryStatements() {
	t, name := f.t, rand.Text()
	since := time.Now()
	f.SendEvent(name, `{}`)
	receiver := f.AddReceiver(models.ReceiverInput{Events: &[]string{name}, Filter: new(`!exists($.skip)`)})
	for _, step := range []struct {
		kind    redelivery.RecoveryKind
		outcome models.State
	}{
		{redelivery.RecoverBackfill, models.Pending},
		{redelivery.RecoverRetry, models.Failed},
		{redelivery.RecoverResend, models.Failed},
		{redelivery.RecoverReplay, models.Delivered},
	} {
		recovery := redelivery.Recovery{
			ID: models.NewID(), SiteID: f.Main.ID, ReceiverID: receiver.ID, URL: receiver.URL, Kind: step.kind,
			Since: since, Until: time.Now(), State: redelivery.RecoveryRunning,
		}
		require.NoError(t, f.DB.WithContext(t.Context()).Create(&recovery).Error)
		_, _, err := f.Redelivery.AdvanceRecoveries(t.Context())
		require.NoError(t, err)
		require.Equal(t, 1, f.CountRows("recoveries /* set-up */ WHERE state = 'done' AND done = 1 AND id = '"+recovery.ID.String()+"'"), step.kind)
		claims := modeltest.ClaimDueDeliveries(t, f.Database)
		modeltest.RecordOutcomes(t, f.Database, step.outcome, claims...)
	}
}

func (f *planFixture) runHealthStatements(receiver models.Receiver) {
	t, ctx := f.t, f.t.Context()
	operatorSite := models.Site{Slug: models.OperatorSlug}
	require.NoError(t, f.SQL.QueryRow(ctx, `SELECT /* set-up */ id FROM postern.sites WHERE slug = $1`, operatorSite.Slug).Scan(&operatorSite.ID))
	_, _, err := f.Receivers.CreateReceiver(ctx, operatorSite, modeltest.Actor, models.ReceiverInput{URL: new("https://chat.example/"), Enabled: new(false)})
	require.NoError(t, err)
	f.Exec(`DELETE /* set-up */ FROM postern.operator_digest`)
	require.NoError(t, f.Queue.ThrottleReceiver(ctx, receiver.ID, 0, true))
	for _, delta := range []health.Delta{
		{Failed: 5, Failing: true, ConsecutiveFailures: 5, DeadLetterCount: 1},
		{Succeeded: 1000},
		{Failed: 1, Failing: true, ConsecutiveFailures: 1},
	} {
		delta.SiteID, delta.ReceiverID = f.Main.ID, receiver.ID
		require.NoError(t, f.Health.ApplyDeltas(ctx, []*health.Delta{&delta}))
		require.NoError(t, f.Health.EmitSystemEvents(ctx))
	}
	f.Exec(`UPDATE /* set-up */ postern.health SET failing_since = now() - interval '2 days' WHERE receiver_id = $1`, receiver.ID)
	require.NoError(t, f.Health.DisableFailingReceivers(ctx))
	_, err = f.Health.GetGauges(ctx)
	require.NoError(t, err)
}

func (f *planFixture) runRetentionStatements() {
	t, ctx := f.t, f.t.Context()
	site, err := f.Sites.CreateSite(ctx, modeltest.Actor, strings.ToLower(rand.Text()))
	require.NoError(t, err)
	f.Exec(`UPDATE /* set-up */ postern.sites SET deleted_at = now() - interval '2 days' WHERE id = $1`, site.ID)
	f.Exec(`UPDATE /* set-up */ postern.dead_letters SET replayed = true WHERE event <> 'filler'`)
	eventCount, err := f.Retention.Prune(ctx, time.Nanosecond)
	require.NoError(t, err)
	require.Positive(t, eventCount)
	require.NoError(t, f.Auth.PruneExpired(ctx))
}
