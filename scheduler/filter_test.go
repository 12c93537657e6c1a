package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/redelivery"
)

func TestDeliver_FilterErrorIsSentOnlyBySingleResend(t *testing.T) {
	f := newFixture(t)
	server, receiver := f.startReceiver(respondWithStatus(204), models.ReceiverInput{Filter: new(`$.locale == "th"`)})
	f.waitUntilFinished(f.SendEvent("a", `{"locale":"th"}`)) // the scheduler now reserves capacity for this receiver
	var ids []models.DeliveryID
	for range 2 {
		delivery := f.waitUntilFinished(f.SendEvent("a", `{"locale":"en","n":1e999999}`))
		assert.Equal(t, models.CauseFilterError, delivery.Cause)
		assert.Zero(t, delivery.Attempts)
		ids = append(ids, delivery.ID)
	}
	assert.Equal(t, 2, f.CountRows("dead_letters WHERE cause = 'filter_error'"))

	for _, selection := range []history.DeadLetterFilter{{}, {Cause: models.CauseFilterError}, {IDs: ids}} {
		replay, err := f.Redelivery.ReplayDeadLetters(t.Context(), f.Main, modeltest.Actor, selection, false)
		require.NoError(t, err)
		assert.Zero(t, replay.Replayed)
		assert.EqualValues(t, 2, replay.Refused)
	}
	for _, kind := range []redelivery.RecoveryKind{redelivery.RecoverResend, redelivery.RecoverBackfill} {
		recovery, err := f.Redelivery.PreviewRecovery(t.Context(), f.Main, modeltest.Actor, redelivery.RecoveryInput{Kind: kind, ReceiverID: receiver.ID})
		require.NoError(t, err)
		assert.Zero(t, recovery.Total, kind)
	}
	assert.Len(t, server.Requests(), 1)

	require.NoError(t, f.Redelivery.ResendDelivery(t.Context(), f.Main, modeltest.Actor, ids[0]))
	f.waitUntilQueueEmpty()
	assert.Equal(t, models.Delivered, f.GetDelivery(ids[0]).State)
	assert.Len(t, server.Requests(), 2)
}

func TestDeliver_BackfillSendsFilterErrorsAfterFilterIsCorrected(t *testing.T) {
	f := newFixture(t)
	server, receiver := f.startReceiver(respondWithStatus(204), models.ReceiverInput{})
	f.Exec(`UPDATE postern.receivers SET filter = '$.locale like_regex "th"'`)
	for _, data := range []string{`{"locale":"th"}`, `{"locale":"en"}`} {
		assert.Equal(t, models.CauseFilterError, f.waitUntilFinished(f.SendEvent("a", data)).Cause)
	}
	f.ChangeReceiver(receiver, models.ReceiverInput{Filter: new(`$.locale == "th"`)})
	recovery, err := f.Redelivery.StartRecovery(t.Context(), f.Main, modeltest.Actor, redelivery.RecoveryInput{Kind: redelivery.RecoverBackfill, ReceiverID: receiver.ID})
	require.NoError(t, err)
	assert.EqualValues(t, 1, recovery.Total)
	f.waitUntil("the backfill is delivered", func() bool { return len(server.Requests()) == 1 })
	assert.Contains(t, server.Requests()[0].Body, `{"locale":"th"}`)
}

func TestCancelDelivery_KeepsCauseFilterError(t *testing.T) {
	f := newStoppedFixture(t)
	f.AddReceiver(models.ReceiverInput{Filter: new(`$.n == 1`)})
	f.SendEvent("a", `{"n":1e999999}`)
	id := f.ListHistory(history.DeliveryFilter{})[0].ID
	require.NoError(t, f.Redelivery.CancelDelivery(t.Context(), f.Main, modeltest.Actor, id))
	assert.Equal(t, models.CauseFilterError, f.GetDelivery(id).Cause)
}
