package redelivery_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/redelivery"
)

func TestResendDelivery_MergesQuickRepeats(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	first := modeltest.CreateFailedDelivery(t, d)
	for range 2 {
		require.NoError(t, d.Redelivery.ResendDelivery(t.Context(), d.Main, modeltest.Actor, first.ID))
	}
	d.AdvanceClock(time.Second)
	again := modeltest.ClaimDueDeliveries(t, d)
	require.Len(t, again, 1)
	assert.Zero(t, again[0].RoundAttemptCount)

	modeltest.RecordOutcomes(t, d, models.Pending, again...)
	require.Empty(t, modeltest.ClaimDueDeliveries(t, d))
	require.NoError(t, d.Redelivery.ResendDelivery(t.Context(), d.Main, modeltest.Actor, first.ID))
	assert.Len(t, modeltest.ClaimDueDeliveries(t, d), 1, "a pending delivery becomes due now")
}

func TestResendDelivery_ReportsConcurrentPruning(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	delivery := modeltest.CreateFailedDelivery(t, d)
	d.Exec(`UPDATE postern.dead_letters SET replayed = true`)
	pruning := d.Begin(`SELECT postern.prune_events(site_id, ARRAY[id], 'infinity') FROM postern.events`)

	resent := make(chan error, 1)
	go func() { resent <- d.Redelivery.ResendDelivery(t.Context(), d.Main, modeltest.Actor, delivery.ID) }()
	var replay redelivery.Replay
	var replaying errgroup.Group
	replaying.Go(func() (err error) {
		replay, err = d.Redelivery.ReplayDeadLetters(t.Context(), d.Main, modeltest.Actor, history.DeadLetterFilter{IDs: []models.DeliveryID{delivery.ID}}, false)
		return err
	})
	d.WaitForSessions(2, `wait_event_type = 'Lock'`)
	require.NoError(t, pruning.Commit(t.Context()))
	assert.True(t, models.IsKind(<-resent, models.NotFound))
	require.NoError(t, replaying.Wait())
	assert.Zero(t, replay.Replayed)
}
