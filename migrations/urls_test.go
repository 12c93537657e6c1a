package migrations_test

import (
	"context"
	"flag"
	"os"
	"runtime"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/dbtest"
	"postern/models/history"
	"postern/models/localdb"
	"postern/models/modeltest"
	"postern/models/stores"
)

var deliveryCount = flag.Int("deliveries", 50_000, "number of deliveries that BenchmarkApply_EncryptURLs migrates")

// restoreFirstRelease returns a database with the dump of 0.1.0, not yet migrated, and a connection to it.
func restoreFirstRelease(t testing.TB) (databaseURL string, conn *pgx.Conn) {
	databaseURL = dbtest.URL(t)
	_, err := localdb.Restore(t.Context(), databaseURL, "testdata/0.1.0.dump", false)
	require.NoError(t, err)
	conn, err = pgx.Connect(t.Context(), databaseURL)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return databaseURL, conn
}

func execFile(t testing.TB, conn *pgx.Conn, path string) {
	script, err := os.ReadFile(path)
	require.NoError(t, err)
	_, err = conn.Exec(t.Context(), string(script))
	require.NoError(t, err)
}

func queryTexts(t testing.TB, conn *pgx.Conn, query string, args ...any) []string {
	rows, _ := conn.Query(t.Context(), query, args...)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	return texts
}

// listTablesContaining searches the files of each table, which include deleted row versions.
func listTablesContaining(t testing.TB, conn *pgx.Conn, text string) []string {
	_, err := conn.Exec(t.Context(), `CHECKPOINT`)
	require.NoError(t, err)
	return queryTexts(t, conn, `
		WITH tables AS MATERIALIZED (SELECT oid, relname, reltoastrelid FROM pg_class WHERE relnamespace = 'postern'::regnamespace AND relkind = 'r')
		SELECT DISTINCT relname::text FROM tables, unnest(ARRAY[oid, nullif(reltoastrelid, 0)]) relation
		WHERE position(convert_to($1, 'UTF8') IN pg_read_binary_file(pg_relation_filepath(relation))) > 0`, text)
}

func TestApply_RemovesEveryClearTextURL(t *testing.T) {
	t.Parallel()
	const marker, origin = "Kq7Zr9Xw4Lb8", "http://receiver.test"
	const reason = "The receiver answered 302 Found. Its redirect to https://login.test was not followed."
	databaseURL, conn := restoreFirstRelease(t)
	execFile(t, conn, "testdata/clear_urls.sql")
	require.ElementsMatch(t, []string{
		"receivers", "queue", "settled", "other_attempts", "dead_letters", "health", "recoveries", "audit_entries", "events",
	}, listTablesContaining(t, conn, marker))

	d := modeltest.OpenDatabase(t, databaseURL)
	assert.Empty(t, listTablesContaining(t, conn, marker))
	assert.NotContains(t, modeltest.DumpDatabase(t, databaseURL), marker)
	assert.Empty(t, queryTexts(t, conn, `SELECT attname::text FROM pg_stats s WHERE schemaname = 'postern' AND strpos(s::text, $1) > 0`, marker))

	for query, expected := range map[string][]string{
		`SELECT DISTINCT location FROM postern.attempts`:                           {"https://login.test/?next=****"},
		`SELECT DISTINCT excerpt FROM postern.attempts`:                            {"Cannot POST ****, ****"},
		`SELECT DISTINCT last_error FROM postern.dead_letters`:                     {reason},
		`SELECT DISTINCT disabled_reason FROM postern.receivers`:                   {reason},
		`SELECT DISTINCT last_error FROM postern.health`:                           {`The request failed: malformed HTTP response "****"`},
		`SELECT DISTINCT detail FROM postern.audit_entries WHERE detail ~ 'http'`:  {origin, "3 to " + origin, reason},
		`SELECT data::json->>'url' FROM postern.events WHERE job_id = 'system'`:    {origin},
		`SELECT data::json->>'reason' FROM postern.events WHERE job_id = 'system'`: {reason},
		`SELECT data FROM postern.events WHERE job_id = 'application'`:             {`{"url": "https://example.com/kept", "n": 1}`},
		`SELECT DISTINCT (data_bytes = octet_length(data))::text FROM postern.queue q
		 JOIN postern.events e ON e.id = q.event_id`: {"true"},
	} {
		assert.ElementsMatch(t, expected, queryTexts(t, conn, query), query)
	}

	for _, delivery := range d.ListHistory(history.DeliveryFilter{}) {
		receiver := d.GetDelivery(delivery.ID).Receiver
		expectedURL := origin + "/" + receiver.Contract + "/" + marker + "?sig=3Hs6"
		assert.Equal(t, expectedURL, modeltest.GetFullURL(receiver.URL))
		if delivery.State == models.Failed {
			expectedURL += "&earlier=1"
		}
		assert.Equal(t, expectedURL, modeltest.GetFullURL(delivery.URL))
		assert.Equal(t, delivery.State != models.Failed, receiver.CheckDeliverable(delivery.URL) == nil)
	}
	assert.Equal(t, 6, d.CountRows(`recoveries JOIN postern.receivers r USING (url_id)`))
}

func TestApply_WrongSecretKeyChangesNothing(t *testing.T) {
	t.Parallel()
	databaseURL, conn := restoreFirstRelease(t)
	_, err := stores.Open(t.Context(), stores.Config{DatabaseURL: databaseURL, SecretKey: localdb.NewSecretKey()})
	require.ErrorIs(t, err, models.ErrWrongSecretKey)
	assert.Equal(t, []string{"6"}, queryTexts(t, conn, `SELECT max(version_id)::text FROM postern.migrations`))
	assert.Len(t, queryTexts(t, conn, `SELECT url FROM postern.deliveries`), 9)
	assert.Len(t, modeltest.OpenDatabase(t, databaseURL).ListHistory(history.DeliveryFilter{}), 9)
}

// A 0.1.0 replica sends only what postern.claim or postern.accept has leased to it.
func TestApply_FirstReleaseCannotSend(t *testing.T) {
	t.Parallel()
	statements := []string{
		`SELECT * FROM postern.due_receivers()`,
		`SELECT * FROM postern.claim(1, '{}', '{}', '{}', '{}')`,
		`SELECT * FROM postern.accept('{}', '{}', '{}', '{}', '{}')`,
		`SELECT url FROM postern.receivers`,
		`SELECT key_fingerprint FROM postern.installation`,
	}
	databaseURL, conn := restoreFirstRelease(t)
	for _, statement := range statements {
		_, err := conn.Exec(t.Context(), statement)
		require.NoError(t, err, statement)
	}
	modeltest.OpenDatabase(t, databaseURL)
	for _, statement := range statements {
		_, err := conn.Exec(t.Context(), statement)
		assert.ErrorContains(t, err, "does not exist", statement)
	}
}

// go test ./migrations -run '^$' -bench EncryptURLs -benchtime 1x -timeout 0 -deliveries 5000000
func BenchmarkApply_EncryptURLs(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		databaseURL, conn := restoreFirstRelease(b)
		_, err := conn.Exec(b.Context(), `SELECT set_config('benchmark.delivery_count', $1::integer::text, false)`, *deliveryCount)
		require.NoError(b, err)
		execFile(b, conn, "testdata/large_history.sql")
		b.StartTimer()

		d := modeltest.OpenDatabase(b, databaseURL)

		b.StopTimer()
		require.Equal(b, *deliveryCount, d.CountRows(`finished_deliveries WHERE event = 'benchmark' AND url_id > 0 AND coalesce(excerpt, '') !~ 'sig='`))
		b.StartTimer()
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapSys)/(1<<20), "peak-heap-MiB")
}
