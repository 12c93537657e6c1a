package metrics_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/dbtest"
	"postern/models/modeltest"
	"postern/models/queue"
	"postern/models/stores"
	"postern/web/metrics"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func sendGet(m *metrics.Metrics, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	m.Handler(true).ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response
}

func TestMetrics_ReflectOutcomes(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	store, site := modeltest.New(t)
	m := metrics.New(store, slog.New(slog.DiscardHandler))
	receiver, _, err := store.Receivers.CreateReceiver(ctx, site, modeltest.Actor, models.ReceiverInput{URL: new("https://example.com/")})
	require.NoError(t, err)
	for _, key := range []string{"a", "b", "c", "d", "d"} {
		_, _, err := store.Ingest.Emit(ctx, site, key, models.NewEvent{Name: "a", Data: []byte("{}")})
		require.NoError(t, err)
	}
	claims, _, err := store.Queue.ClaimDeliveries(ctx, []queue.ClaimRequest{{DueReceiver: queue.DueReceiver{ReceiverID: receiver.ID}, RowLimit: 4, ByteLimit: 1 << 20}})
	require.NoError(t, err)
	require.Len(t, claims, 4)
	outcomes := []queue.Outcome{
		{State: models.Delivered, StartedAt: time.Now(), Duration: time.Second},
		{State: models.Pending, StartedAt: time.Now(), Duration: time.Second, Wait: time.Hour},
		{State: models.Failed, StartedAt: time.Now(), Duration: time.Second, Cause: models.CauseRefused, Error: "Refused."},
		{State: models.Failed, Cause: models.CauseBlocked, Error: "Never attempted."},
	}
	for i := range outcomes {
		outcomes[i].SiteID, outcomes[i].ID, outcomes[i].Lease = site.ID, claims[i].ID, claims[i].Lease
		m.Observe(outcomes[i])
	}
	_, err = store.Queue.RecordOutcomes(ctx, outcomes)
	require.NoError(t, err)

	scrape := sendGet(m, "/metrics").Body.String()
	for _, line := range []string{
		`events_accepted_total 4`, `attempts_total{outcome="delivered"} 1`, `attempts_total{outcome="retried"} 1`,
		`attempts_total{outcome="failed"} 1`, `deliveries_failed_total 2`, `attempt_duration_seconds_sum 3`,
		`delivery_latency_seconds_bucket{le="0.25"} 0`, `delivery_latency_seconds_bucket{le="300"} 1`,
		`backlog 1`, `oldest_due_seconds 0`, `dead_letters_open 2`, `database_up 1`,
	} {
		assert.Contains(t, scrape, "\npostern_"+line+"\n")
	}
	doc, err := os.ReadFile("../../docs/configuration.md")
	require.NoError(t, err)
	for _, metric := range regexp.MustCompile(`# TYPE (postern_\w+) (\w+)`).FindAllStringSubmatch(scrape, -1) {
		assert.Regexp(t, "`"+metric[1]+`\S* \| `+metric[2], string(doc))
	}
	assert.Equal(t, http.StatusNotFound, sendGet(m, "/debug/pprof/cmdline").Code)

	store.Close()
	scrape = sendGet(m, "/metrics").Body.String()
	assert.Contains(t, scrape, "\npostern_database_up 0\n")
	assert.Contains(t, scrape, "\npostern_events_accepted_total 4\n")
	assert.NotContains(t, scrape, "postern_backlog")
}

func TestGetGauges_EstimatesLargeBacklog(t *testing.T) {
	t.Parallel()
	ctx, databaseURL := t.Context(), dbtest.URL(t)
	store, _ := modeltest.Open(t, stores.Config{DatabaseURL: databaseURL})
	conn, err := pgx.Connect(ctx, databaseURL)
	require.NoError(t, err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, `
		INSERT INTO postern.queue (site_id, id, event_id, receiver_id, due_at, data_bytes, test, event, url_id)
		SELECT n, id, id, id, now(), 2, false, 'a', 1 FROM gen_random_uuid() id, generate_series(1, 120000) n;
		ANALYZE postern.queue`)
	require.NoError(t, err)

	gauges, err := store.Health.GetGauges(ctx)
	require.NoError(t, err)
	assert.InEpsilon(t, 120_000, gauges.Backlog, 0.05)
}
