package retention_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
)

func TestPrune_DeletesExpiredHistoryAndDeletedSites(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.AddReceiver(models.ReceiverInput{})
	emitWithKey := func(key string) (repeated bool) {
		_, repeated, err := d.Ingest.Emit(t.Context(), d.Main, key, modeltest.NewEvent(key, `{}`))
		require.NoError(t, err)
		return repeated
	}
	for range 3 {
		_, _, err := d.Ingest.EmitBatch(t.Context(), d.Main, "", slices.Repeat([]models.NewEvent{modeltest.NewEvent("many", `{}`)}, 700))
		require.NoError(t, err)
	}
	emitWithKey("delivered")
	modeltest.RecordOutcomes(t, d, models.Delivered, modeltest.ClaimDueDeliveries(t, d)...)
	emitWithKey("open")
	emitWithKey("marked")
	modeltest.RecordOutcomes(t, d, models.Failed, modeltest.ClaimDueDeliveries(t, d)...)
	_, err := d.History.MarkReplayed(t.Context(), d.Main, modeltest.Actor, history.DeadLetterFilter{Event: "marked"})
	require.NoError(t, err)
	emitWithKey("recent")
	modeltest.RecordOutcomes(t, d, models.Delivered, modeltest.ClaimDueDeliveries(t, d)...)
	d.Exec(`UPDATE postern.finished_deliveries SET started_at = now() + interval '1 hour' WHERE event = 'recent'`)
	emitWithKey("pending")

	for _, c := range []struct {
		retention time.Duration
		expected  int64
	}{{0, 0}, {time.Hour, 0}, {time.Microsecond, 2102}} {
		pruned, err := d.Retention.Prune(t.Context(), c.retention)
		require.NoError(t, err)
		assert.Equal(t, c.expected, pruned)
	}
	for table, expected := range map[string]int{"events": 3, "deliveries": 3, "attempts": 2, "dead_letters": 1, "idempotency_keys": 3} {
		assert.Equal(t, expected, d.CountRows(table), table)
	}
	assert.True(t, emitWithKey("open"))
	assert.False(t, emitWithKey("delivered"), "a key goes with its event")

	late := d.Begin(`SELECT postern.emit('main', 'a', '{}')`)
	require.NoError(t, d.Sites.DeleteSite(t.Context(), d.Main))
	d.Exec(`UPDATE postern.sites SET deleted_at = deleted_at - interval '2 minutes'`)
	_, err = d.Retention.Prune(t.Context(), 0)
	require.NoError(t, err)
	assert.Zero(t, d.CountRows("events")+d.CountRows("deliveries"))

	require.NoError(t, late.Commit(t.Context()))
	d.Exec(`UPDATE postern.sites SET deleted_at = deleted_at - interval '1 day'`)
	_, err = d.Retention.Prune(t.Context(), 0)
	require.NoError(t, err)
	for _, table := range []string{"sites WHERE slug <> '_operator'", "receivers", "events", "deliveries", "attempts", "dead_letters", "idempotency_keys", "audit_entries"} {
		assert.Zero(t, d.CountRows(table), table)
	}
}
