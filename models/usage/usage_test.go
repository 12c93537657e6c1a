package usage_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
)

type counts struct{ events, delivered, failed int64 }

// sumUsage aggregates, and adds up main's days, since a test may run across midnight.
func sumUsage(t *testing.T, d *modeltest.Database) (total counts) {
	require.NoError(t, d.Usage.AggregateIncrements(t.Context()))
	page, err := d.Usage.ListUsage(t.Context(), d.Main, time.Time{}, time.Time{}, models.Paging{})
	require.NoError(t, err)
	for _, day := range page.Items {
		total = counts{total.events + day.Events, total.delivered + day.Delivered, total.failed + day.Failed}
	}
	return total
}

func TestUsage_ExcludesTestsRepeatsAndSystemEvents(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	receiver := d.AddReceiver(models.ReceiverInput{Events: &[]string{"a", models.SystemEventFailing}})
	for _, state := range []models.State{models.Delivered, models.Delivered, models.Failed, models.Pending} {
		for range 2 {
			_, _, err := d.Ingest.EmitBatch(t.Context(), d.Main, "batch", []models.NewEvent{modeltest.NewEvent("x", `{}`), modeltest.NewEvent("y", `{}`)})
			require.NoError(t, err)
			d.Exec(`SELECT postern.emit('main', 'x', '{}', 'sql')`)
		}
		d.SendEvent("a", `{}`)
		d.Exec(`SELECT postern.insert_events(ARRAY[$1::bigint], ARRAY[$2], '{"{}"}', '{NULL}', '{NULL}')`, d.Main.ID, models.SystemEventFailing)
		_, err := d.Redelivery.SendTestEvent(t.Context(), d.Main, modeltest.Actor, receiver.ID)
		require.NoError(t, err)
		claims := modeltest.ClaimDueDeliveries(t, d)
		require.Len(t, claims, 3)
		modeltest.RecordOutcomes(t, d, state, claims...)
		modeltest.RecordOutcomes(t, d, state, claims...) // as after a lost commit acknowledgement
	}
	assert.Equal(t, counts{events: 7, delivered: 2, failed: 1}, sumUsage(t, d))
}

func TestUsage_CountsLateCommitAndOutlastsHistory(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	late, aborted := d.Begin(`SELECT postern.emit('main', 'a', '{}')`), d.Begin(`SELECT postern.emit('main', 'a', '{}')`)
	d.SendEvent("a", `{}`)
	require.Equal(t, counts{events: 1}, sumUsage(t, d))

	require.NoError(t, late.Commit(t.Context()))
	require.NoError(t, aborted.Rollback(t.Context()))
	_, err := d.Retention.Prune(t.Context(), time.Nanosecond)
	require.NoError(t, err)
	require.Zero(t, d.CountRows("events"))
	assert.Equal(t, counts{events: 2}, sumUsage(t, d))
}

func TestAggregateIncrements_CountsOnceAcrossCrashAndReplicas(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	// More than two batches, all with one timestamp.
	d.Exec(`INSERT INTO postern.usage_increments (recorded_at, counter, site_ids) SELECT now(), 'events', ARRAY[$1::bigint] FROM generate_series(1, 2500)`, d.Main.ID)
	crashed := d.Begin(`SELECT postern.aggregate_usage('-infinity', 100)`)
	require.Equal(t, counts{}, sumUsage(t, d), "a second replica does not wait")
	require.NoError(t, crashed.Rollback(t.Context()))

	var replicas sync.WaitGroup
	for range 4 {
		replicas.Go(func() {
			d.SendEvent("a", `{}`)
			assert.NoError(t, d.Usage.AggregateIncrements(t.Context()))
		})
	}
	replicas.Wait()
	assert.Equal(t, counts{events: 2504}, sumUsage(t, d))
}

func TestListUsage_PagesByDayAndSite(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.Exec(`
		INSERT INTO postern.sites (slug, deleted_at) VALUES ('other', NULL), ('deleted', now());
		INSERT INTO postern.usage_increments (recorded_at, counter, site_ids)
		SELECT at, 'events', ARRAY[id] FROM postern.sites, unnest('{2027-01-01T23:59:59Z, 2027-01-02T00:00Z, 2027-01-03T12:00Z}'::timestamptz[]) at
		WHERE slug IN ('main', 'other', 'deleted')`)
	require.NoError(t, d.Usage.AggregateIncrements(t.Context()))
	for _, c := range []struct {
		site                   models.Site
		since, until, expected string
	}{
		{d.Main, "", "", "main 03, main 02, main 01, "},
		{d.Main, "2027-01-02", "2027-01-03", "main 02, "},
		{d.Main, "2027-01-02T06:00+07:00", "2027-01-02T00:01Z", "main 02, main 01, "},
		{models.Site{}, "2027-01-02", "", "other 03, main 03, other 02, main 02, "},
		{models.Site{}, "", "2027-01-03", "other 02, main 02, other 01, main 01, "},
	} {
		since, until, err := models.ParsePeriod(c.since, c.until, "UTC")
		require.NoError(t, err)
		var actual string
		for cursor := new(""); cursor != nil; {
			page, err := d.Usage.ListUsage(t.Context(), c.site, since, until, models.Paging{Cursor: *cursor, Limit: 1})
			require.NoError(t, err)
			actual, cursor = actual+fmt.Sprint(page.Items[0].Site, " ", page.Items[0].Date[8:], ", "), page.Next
		}
		assert.Equal(t, c.expected, actual)
	}
}
