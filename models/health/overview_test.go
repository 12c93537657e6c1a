package health_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/dbtest"
	"postern/models/health"
	"postern/models/modeltest"
	"postern/models/stores"
)

// newUnhealthyStore has the sites s1, s2 and so on, each with one receiver, and the rows that the statements add.
// These may read the view sample(n, site_id, receiver_id).
func newUnhealthyStore(t testing.TB, sites int, statements string) *stores.Stores {
	t.Helper()
	url := dbtest.URL(t)
	store, _ := modeltest.Open(t, stores.Config{DatabaseURL: url})
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), `INSERT INTO postern.sites (slug) SELECT 's' || n FROM generate_series(1, $1) n`, sites)
	require.NoError(t, err)
	_, err = conn.Exec(t.Context(), `
		CREATE TEMPORARY VIEW sample AS
		SELECT substr(slug, 2)::int AS n, id AS site_id, md5(slug)::uuid AS receiver_id FROM postern.sites WHERE slug LIKE 's%';

		INSERT INTO postern.receivers (id, site_id, version, url_id, contract, description, events, filter, enabled, disabled_reason, paused,
			ordered, rate_per_second, disable_after_days, timeout_seconds, max_in_flight, retry_preset, retry_attempts, retry_base_seconds,
			retry_cap_seconds, headers, secret_staged, updated_by, created_at, updated_at)
		SELECT receiver_id, site_id, 1, n, 'deewan', '', '[]', '', true, '', false,
			false, 0, 0, 0, 64, 'default', 0, 0, 0, '{}', false, '', now(), now() FROM sample;

		INSERT INTO postern.health (receiver_id, site_id, last_error, consecutive_failures, unnotified_dead_letter_count)
		SELECT receiver_id, site_id, 'Answered 500.', 0, 0 FROM sample;

		CREATE PROCEDURE pg_temp.mark_failing(first int, last int, hours int) LANGUAGE sql AS $$
			UPDATE postern.health SET failing_since = now() - hours * interval '1 hour'
			WHERE receiver_id IN (SELECT receiver_id FROM sample WHERE n BETWEEN first AND last) $$;

		CREATE PROCEDURE pg_temp.enqueue(first int, last int, copies int, minutes int) LANGUAGE sql AS $$
			INSERT INTO postern.queue (site_id, id, event_id, receiver_id, due_at, data_bytes, test, event, url_id)
			SELECT site_id, gen_random_uuid(), receiver_id, receiver_id, now() - minutes * interval '1 minute', 2, false, 'e', n
			FROM sample, generate_series(1, copies) WHERE n BETWEEN first AND last $$;

		CREATE PROCEDURE pg_temp.insert_dead_letters(first int, last int, copies int, marked boolean) LANGUAGE sql AS $$
			INSERT INTO postern.dead_letters (site_id, delivery_id, event_id, receiver_id, failed_at, attempts, replayed, event, cause, last_error)
			SELECT site_id, gen_random_uuid(), receiver_id, receiver_id, now(), 1, marked, 'e', 'refused', ''
			FROM sample, generate_series(1, copies) WHERE n BETWEEN first AND last $$;`+statements)
	require.NoError(t, err)
	_, err = conn.Exec(t.Context(), `VACUUM ANALYZE postern.sites, postern.receivers, postern.health, postern.queue, postern.dead_letters`)
	require.NoError(t, err)
	return store
}

func listSiteSlugs(receivers []health.UnhealthyReceiver) (sites []string) {
	for _, receiver := range receivers {
		sites = append(sites, receiver.Site)
	}
	return sites
}

func TestGetHealthOverview_SortsBySeverityAndOmitsHealthy(t *testing.T) {
	t.Parallel()
	store := newUnhealthyStore(t, 6, `
		CALL pg_temp.mark_failing(1, 1, 1); CALL pg_temp.mark_failing(2, 2, 5); CALL pg_temp.mark_failing(5, 6, 9);
		UPDATE postern.receivers SET enabled = false, disabled_reason = 'Answered 410.' WHERE url_id IN (3, 6);
		UPDATE postern.receivers SET enabled = false WHERE url_id = 5;
		CALL pg_temp.enqueue(1, 1, 1001, 5); CALL pg_temp.enqueue(2, 2, 3, 60); CALL pg_temp.enqueue(6, 6, 3, 90);
		CALL pg_temp.enqueue(3, 3, 5, -10); CALL pg_temp.enqueue(2, 2, 1, -10);
		CALL pg_temp.insert_dead_letters(1, 1, 2, false); CALL pg_temp.insert_dead_letters(2, 2, 1001, false); CALL pg_temp.insert_dead_letters(3, 3, 10, false);
		CALL pg_temp.insert_dead_letters(1, 4, 20, true); CALL pg_temp.insert_dead_letters(6, 6, 50, false);`)
	deleted, err := store.Sites.GetSite(t.Context(), "s6")
	require.NoError(t, err)
	require.NoError(t, store.Sites.DeleteSite(t.Context(), deleted))

	overview, err := store.Health.GetHealthOverview(t.Context(), 0)
	require.NoError(t, err)
	require.Equal(t, []string{"s3", "s2", "s1"}, listSiteSlugs(overview.Failing))
	assert.Equal(t, "Answered 410.", overview.Failing[0].DisabledReason)
	assert.Equal(t, "Answered 500.", overview.Failing[1].LastError)
	require.Equal(t, []string{"s2", "s1"}, listSiteSlugs(overview.Backlogs))
	assert.Equal(t, 4, overview.Backlogs[0].Backlog)
	assert.Equal(t, health.MaxOverviewCount, overview.Backlogs[1].Backlog)
	assert.Equal(t, []health.UnhealthySite{
		{Site: "s2", SiteName: "s2", Open: health.MaxOverviewCount, Capped: true, Total: 3},
		{Site: "s3", SiteName: "s3", Open: 10, Total: 3},
		{Site: "s1", SiteName: "s1", Open: 2, Total: 3},
	}, overview.DeadLetters)
}

func TestGetHealthOverview_PagesLists(t *testing.T) {
	t.Parallel()
	store := newUnhealthyStore(t, 40, `
		CALL pg_temp.mark_failing(1, 39, 1); CALL pg_temp.enqueue(1, 39, 1, 5); CALL pg_temp.insert_dead_letters(1, 39, 11, false);
		CALL pg_temp.mark_failing(40, 40, 2); CALL pg_temp.enqueue(40, 40, 1, 6); CALL pg_temp.insert_dead_letters(40, 40, 12, false);`)
	overview, err := store.Health.GetHealthOverview(t.Context(), 0)
	require.NoError(t, err)
	for _, list := range [][]health.UnhealthyReceiver{overview.Failing, overview.Backlogs} {
		require.Len(t, list, 25)
		assert.Equal(t, "s40", list[0].Site)
		assert.Equal(t, 40, list[0].Total)
	}
	require.Len(t, overview.DeadLetters, 25)
	assert.Equal(t, health.UnhealthySite{Site: "s40", SiteName: "s40", Open: 12, Total: 40}, overview.DeadLetters[0])

	rest, err := store.Health.GetHealthOverview(t.Context(), 25)
	require.NoError(t, err)
	assert.ElementsMatch(t, listSiteSlugs(append(overview.Failing, rest.Failing...)), listSiteSlugs(append(overview.Backlogs, rest.Backlogs...)))
	assert.Len(t, rest.Failing, 15)
	assert.NotContains(t, listSiteSlugs(overview.Failing), rest.Failing[0].Site)
	assert.Len(t, rest.DeadLetters, 15)
}

// BenchmarkGetHealthOverview has 10,000 sites, a tenth of them in each list, and 2,000,000 queue and dead-letter rows.
func BenchmarkGetHealthOverview(b *testing.B) {
	store := newUnhealthyStore(b, 10_000, `
		DROP INDEX postern.dead_letters_by_time, postern.dead_letters_by_receiver; -- unread here, and slow to fill
		CALL pg_temp.mark_failing(1, 1000, 1);
		CALL pg_temp.enqueue(1001, 2000, 100, 5); CALL pg_temp.enqueue(1001, 1030, 30000, 60);
		CALL pg_temp.insert_dead_letters(2001, 3000, 100, false); CALL pg_temp.insert_dead_letters(2001, 2003, 300000, false);`)
	for b.Loop() {
		overview, err := store.Health.GetHealthOverview(b.Context(), 0)
		require.NoError(b, err)
		require.Equal(b, 1000, overview.DeadLetters[0].Total)
	}
}
