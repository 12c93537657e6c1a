package redelivery_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/redelivery"
)

type fixture struct {
	*modeltest.Database
	t        *testing.T
	receiver models.Receiver
}

const firstURL, secondURL = "https://receiver.example/first", "https://receiver.example/second"

func newFixture(t *testing.T) *fixture {
	f := &fixture{Database: modeltest.NewParallelDatabase(t), t: t}
	f.receiver = f.AddReceiver(models.ReceiverInput{URL: new(firstURL), Events: &[]string{"a"}})
	return f
}

// createDelivery emits an event for the receiver, and records state as its outcome.
func (f *fixture) createDelivery(state models.State) models.DeliveryID {
	f.SendEvent("a", `{}`)
	claim := modeltest.ClaimDueDeliveries(f.t, f.Database)[0]
	modeltest.RecordOutcomes(f.t, f.Database, state, claim)
	return claim.ID
}

func (f *fixture) createFailedDelivery(cause models.Cause) {
	id := f.createDelivery(models.Failed)
	f.Exec(`UPDATE postern.finished_deliveries SET cause = $1 WHERE id = $2`, cause, id)
	f.Exec(`UPDATE postern.dead_letters SET cause = $1 WHERE delivery_id = $2`, cause, id)
}

func (f *fixture) previewRecovery(kind redelivery.RecoveryKind, options redelivery.RecoveryOptions) redelivery.RecoveryPreview {
	preview, err := f.Redelivery.PreviewRecovery(f.t.Context(), f.Main, modeltest.Actor, redelivery.RecoveryInput{Kind: kind, ReceiverID: f.receiver.ID, RecoveryOptions: options})
	require.NoError(f.t, err)
	return preview
}

func (f *fixture) startRecovery(kind redelivery.RecoveryKind, options redelivery.RecoveryOptions) redelivery.Recovery {
	recovery, err := f.Redelivery.StartRecovery(f.t.Context(), f.Main, modeltest.Actor, redelivery.RecoveryInput{Kind: kind, ReceiverID: f.receiver.ID, RecoveryOptions: options})
	require.NoError(f.t, err)
	return recovery
}

func (f *fixture) replayAll(filter history.DeadLetterFilter, includeCancelled bool) redelivery.Replay {
	replay, err := f.Redelivery.ReplayDeadLetters(f.t.Context(), f.Main, modeltest.Actor, filter, includeCancelled)
	require.NoError(f.t, err)
	return replay
}

func (f *fixture) getRecovery(id models.ID) redelivery.Recovery {
	recovery, err := f.Redelivery.GetRecovery(f.t.Context(), f.Main, id)
	require.NoError(f.t, err)
	return recovery
}

// runRecoveries advances until no recovery progresses, and returns the number of steps.
func (f *fixture) runRecoveries() (stepCount int) {
	for ; ; stepCount++ {
		_, progressed, err := f.Redelivery.AdvanceRecoveries(f.t.Context())
		require.NoError(f.t, err)
		require.Less(f.t, stepCount, 100)
		if !progressed {
			return stepCount
		}
	}
}

func (f *fixture) deliverQueue() {
	modeltest.RecordOutcomes(f.t, f.Database, models.Delivered, modeltest.ClaimDueDeliveries(f.t, f.Database)...)
}

var noOptions redelivery.RecoveryOptions

func TestBackfill_CountsDeliveredAndCancelledSeparately(t *testing.T) {
	f := newFixture(t)
	f.createDelivery(models.Delivered)
	f.createDelivery(models.Delivered)
	f.createFailedDelivery(models.CauseRefused)
	f.createFailedDelivery(models.CauseCancelled)
	assert.Zero(t, f.previewRecovery(redelivery.RecoverBackfill, redelivery.RecoveryOptions{IncludeDelivered: true}).Total, "the URL is unchanged")
	f.ChangeReceiver(f.receiver, models.ReceiverInput{URL: new(secondURL)})

	preview := f.previewRecovery(redelivery.RecoverBackfill, noOptions)
	assert.Equal(t, []int64{1, 2, 1}, []int64{preview.Total, preview.DeliveredCount, preview.CancelledCount})
	for _, step := range []struct {
		options       redelivery.RecoveryOptions
		expectedCount int
	}{{noOptions, 1}, {redelivery.RecoveryOptions{IncludeDelivered: true}, 2}, {redelivery.RecoveryOptions{IncludeDelivered: true, IncludeCancelled: true}, 1}} {
		assert.EqualValues(t, step.expectedCount, f.startRecovery(redelivery.RecoverBackfill, step.options).Total)
		f.runRecoveries()
		assert.Equal(t, step.expectedCount, f.CountRows("queue"))
		f.deliverQueue()
	}
}

func TestBackfill_PreventsBulkResendOfReplacedDeliveries(t *testing.T) {
	f := newFixture(t)
	f.createFailedDelivery(models.CauseChanged)
	other := f.AddReceiver(models.ReceiverInput{})
	f.SendEvent("a", `{}`)
	modeltest.RecordOutcomes(t, f.Database, models.Failed, modeltest.ClaimDueDeliveries(t, f.Database)...)
	f.Exec(`UPDATE postern.finished_deliveries SET cause = 'receiver_changed'`)
	queuedResend := f.previewRecovery(redelivery.RecoverResend, noOptions)
	require.EqualValues(t, 2, queuedResend.Total)
	f.startRecovery(redelivery.RecoverBackfill, noOptions)
	f.startRecovery(redelivery.RecoverResend, noOptions)
	f.runRecoveries()

	assert.Equal(t, 2, f.CountRows("queue"), "the resend was counted before the backfill, and adds nothing")
	assert.Equal(t, 2, f.CountRows("dead_letters WHERE replayed"))
	assert.Equal(t, 1, f.CountRows("dead_letters WHERE NOT replayed AND receiver_id = '"+other.ID.String()+"'"))
	f.deliverQueue()
	assert.Zero(t, f.previewRecovery(redelivery.RecoverResend, noOptions).Total)

	f.Exec(`UPDATE postern.dead_letters SET replayed = false`) // as a backfill of 0.1.0 left them
	replay := f.replayAll(history.DeadLetterFilter{ReceiverID: f.receiver.ID}, false)
	assert.Equal(t, []int64{0, 2}, []int64{replay.Replayed, replay.Replaced})
}

func TestBulkActions_SkipCancelledUnlessRequested(t *testing.T) {
	for name, test := range map[string]struct {
		start         func(*fixture) (total int64)
		expectedCount int
	}{
		"resend": {func(f *fixture) int64 { return f.startRecovery(redelivery.RecoverResend, noOptions).Total }, 1},
		"resend with include_cancelled": {func(f *fixture) int64 {
			return f.startRecovery(redelivery.RecoverResend, redelivery.RecoveryOptions{IncludeCancelled: true}).Total
		}, 3},
		"replay":                        {func(f *fixture) int64 { return f.replayAll(history.DeadLetterFilter{}, false).Replayed }, 1},
		"replay with include_cancelled": {func(f *fixture) int64 { return f.replayAll(history.DeadLetterFilter{}, true).Replayed }, 3},
		"replay of the cause cancelled": {func(f *fixture) int64 {
			return f.replayAll(history.DeadLetterFilter{Cause: " Cancelled"}, false).Replayed
		}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			for _, cause := range []models.Cause{models.CauseCancelled, models.CauseRefused, models.CauseCancelled, models.CauseFilterError} {
				f.createFailedDelivery(cause)
			}
			assert.EqualValues(t, test.expectedCount, test.start(f))
			f.runRecoveries()
			assert.Equal(t, test.expectedCount, f.CountRows("queue"))
			assert.Equal(t, 1, f.CountRows("recoveries WHERE state = 'done'"))
		})
	}
}

func TestReplay_InterruptedByClearIsNotDone(t *testing.T) {
	f := newFixture(t)
	for range 3 {
		f.createDelivery(models.Failed)
	}
	f.ChangeReceiver(f.receiver, models.ReceiverInput{MaxInFlight: new(1)})
	id := f.replayAll(history.DeadLetterFilter{}, false).Recoveries[0].ID
	f.runRecoveries()
	_, err := f.History.ClearDeadLetters(t.Context(), f.Main, modeltest.Actor, history.DeadLetterFilter{})
	require.NoError(t, err)
	f.deliverQueue()
	f.runRecoveries()

	recovery := f.getRecovery(id)
	assert.Equal(t, redelivery.RecoveryCancelled, recovery.State)
	assert.Contains(t, recovery.Reason, "2 of 3 dead letters were cleared")
}

func TestAdvanceRecoveries_ReadsSparseMatchesInWindows(t *testing.T) {
	for name, test := range map[string]struct {
		filter, data                  string
		eventCount, expectedStepCount int
	}{
		"500 rows":               {"", `{}`, 999, 5},
		"4 MB of data to filter": {`!exists($.text)`, `{"text":"` + strings.Repeat("x", 520_000) + `"}`, 8, 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			for range 2 {
				_, _, err := f.Ingest.EmitBatch(t.Context(), f.Main, "", slices.Repeat([]models.NewEvent{modeltest.NewEvent("other", test.data)}, test.eventCount))
				require.NoError(t, err)
				f.SendEvent("b", `{}`)
			}
			f.ChangeReceiver(f.receiver, models.ReceiverInput{Events: &[]string{"b"}, Filter: &test.filter})
			recovery := f.startRecovery(redelivery.RecoverBackfill, noOptions)
			assert.EqualValues(t, 2, recovery.Total)
			assert.Equal(t, test.expectedStepCount, f.runRecoveries())
			assert.Equal(t, redelivery.RecoveryDone, f.getRecovery(recovery.ID).State)
			assert.Equal(t, 2, f.CountRows("queue"))
		})
	}
}

func TestAdvanceRecoveries_ContinuesPastLockedRow(t *testing.T) {
	f := newFixture(t)
	lockedID := f.createDelivery(models.Failed)
	blocked := f.startRecovery(redelivery.RecoverResend, noOptions)
	f.receiver = f.AddReceiver(models.ReceiverInput{})
	other := f.startRecovery(redelivery.RecoverBackfill, noOptions)
	lock := f.Begin(`SELECT FROM postern.dead_letters WHERE delivery_id = $1 FOR UPDATE`, lockedID)

	_, progressed, err := f.Redelivery.AdvanceRecoveries(t.Context())
	require.ErrorContains(t, err, blocked.ID.String())
	assert.True(t, progressed)
	assert.Equal(t, redelivery.RecoveryDone, f.getRecovery(other.ID).State)
	require.Equal(t, 1, f.CountRows("recoveries WHERE retry_at > created_at"))

	f.Exec(`UPDATE postern.recoveries SET retry_at = retry_at + interval '1 hour'`)
	assert.Zero(t, f.runRecoveries(), "the failed recovery is skipped until retry_at")
	require.NoError(t, lock.Rollback(t.Context()))
	f.Exec(`UPDATE postern.recoveries SET retry_at = now()`)
	f.runRecoveries()
	assert.EqualValues(t, 1, f.getRecovery(blocked.ID).Done)
}

func TestAdvanceRecoveries_LooksAheadOnceReceiverResponds(t *testing.T) {
	f := newFixture(t)
	f.Exec(`SELECT postern.emit('main', 'b', '{}') FROM generate_series(1, 30)`)
	f.ChangeReceiver(f.receiver, models.ReceiverInput{Events: &[]string{"b"}, MaxInFlight: new(8)})
	f.startRecovery(redelivery.RecoverBackfill, noOptions)
	f.runRecoveries()
	assert.Equal(t, 8, f.CountRows("queue"))
	f.deliverQueue()
	f.runRecoveries()
	assert.Equal(t, 8+2, f.CountRows("queue"))
}
