package queue_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/queue"
)

func TestRecordOutcomes_IgnoresExpiredLease(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.AddReceiver(models.ReceiverInput{})
	d.SendEvent("a", `{}`)
	expired := modeltest.ClaimDueDeliveries(t, d)
	require.Len(t, expired, 1)
	require.Empty(t, modeltest.ClaimDueDeliveries(t, d))
	d.AdvanceClock(20 * time.Second) // the timeout plus 15
	second := modeltest.ClaimDueDeliveries(t, d)
	require.Len(t, second, 1)
	assert.Equal(t, 1, second[0].ExpiredLeaseCount)

	assert.Len(t, modeltest.RecordOutcomes(t, d, models.Failed, expired...), 1)
	assert.Equal(t, models.Pending, d.GetDelivery(expired[0].ID).State)
	modeltest.RecordOutcomes(t, d, models.Delivered, second...)
	modeltest.RecordOutcomes(t, d, models.Delivered, second...)
	assert.Len(t, d.GetDelivery(expired[0].ID).AttemptLog, 1)
}

// Compares the database with a model of one delivery's state after each of a random sequence of steps.
func TestDelivery_MatchesStateMachineModel(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.AddReceiver(models.ReceiverInput{})
	random := rand.New(rand.NewPCG(1, 2))
	for range 15 {
		d.Exec(`DELETE FROM postern.queue; DELETE FROM postern.dead_letters`)
		id := d.ListHistory(history.DeliveryFilter{ID: d.SendEvent("a", `{}`).ID})[0].ID
		state, attempts, roundAttemptCount, dead, replayed := models.Pending, 0, 0, false, false
		var leased *queue.Claim
		var resentInFlight bool
		for range 30 {
			switch step := random.IntN(8); {
			case step < 3 && leased != nil:
				outcome := []models.State{models.Delivered, models.Failed, models.Pending}[step]
				supersededIDs := modeltest.RecordOutcomes(t, d, outcome, *leased)
				require.Equal(t, outcome == models.Failed && resentInFlight, len(supersededIDs) == 1)
				if attempts++; outcome == models.Delivered || !resentInFlight {
					state, roundAttemptCount = outcome, roundAttemptCount+1
				}
				dead, replayed, leased = dead || state == models.Failed, replayed && state != models.Failed, nil
			case step == 3:
				require.NoError(t, d.Redelivery.ResendDelivery(t.Context(), d.Main, modeltest.Actor, id))
				state, roundAttemptCount, replayed, resentInFlight = models.Pending, 0, dead, leased != nil
			case step == 4:
				err := d.Redelivery.CancelDelivery(t.Context(), d.Main, modeltest.Actor, id)
				require.Equal(t, state == models.Pending && leased == nil, err == nil, err)
				if err == nil {
					state, dead, replayed = models.Failed, true, false
				}
			default:
				d.AdvanceClock(2 * time.Hour)
				d.Exec(`UPDATE postern.queue SET expired_lease_count = 0`)
				claims := modeltest.ClaimDueDeliveries(t, d)
				require.Equal(t, state == models.Pending, len(claims) == 1)
				if len(claims) == 1 {
					leased, resentInFlight = &claims[0], false
					require.Equal(t, roundAttemptCount, leased.RoundAttemptCount)
				}
			}
			actual := d.GetDelivery(id)
			require.Equal(t, state, actual.State)
			require.Len(t, actual.AttemptLog, attempts)
			require.Equal(t, dead, d.CountRows("dead_letters") == 1)
			require.Equal(t, replayed, d.CountRows("dead_letters WHERE replayed") == 1)
		}
	}
}

func TestRecordOutcomes_ReleaseUsesNoAttempt(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.AddReceiver(models.ReceiverInput{})
	d.SendEvent("a", `{}`)
	first := modeltest.ClaimDueDeliveries(t, d)
	modeltest.RecordOutcomes(t, d, queue.Released, first...)
	again := modeltest.ClaimDueDeliveries(t, d)
	require.Len(t, again, 1)
	assert.Zero(t, again[0].ExpiredLeaseCount+again[0].RoundAttemptCount)

	modeltest.RecordOutcomes(t, d, queue.Released, first...)
	assert.Empty(t, modeltest.ClaimDueDeliveries(t, d), "an old lease frees nothing")
}

func TestClaimDeliveries_ResumedReceiverRespectsThrottle(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	paused := d.AddReceiver(models.ReceiverInput{Ordered: new(true), Paused: new(true)})
	disabled := d.AddReceiver(models.ReceiverInput{Ordered: new(true)})
	other := d.AddReceiver(models.ReceiverInput{Ordered: new(true)})
	for range 3 {
		d.SendEvent("a", `{}`)
	}
	d.Exec(`UPDATE postern.receivers SET enabled = false WHERE id = $1`, disabled.ID)
	d.Exec(`
		CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			WHILE EXISTS (SELECT FROM postern.receivers WHERE paused) LOOP PERFORM pg_sleep(0.05); END LOOP;
			RETURN NEW;
		END $$;
		CREATE TRIGGER stall BEFORE UPDATE ON postern.receiver_throttles FOR EACH ROW EXECUTE FUNCTION stall()`)
	var requests []queue.ClaimRequest
	for _, r := range []models.Receiver{paused, disabled, other} {
		requests = append(requests, queue.ClaimRequest{DueReceiver: queue.DueReceiver{ReceiverID: r.ID}, RowLimit: 10, ByteLimit: 1 << 20})
	}

	var claims []queue.Claim
	var claiming errgroup.Group
	claiming.Go(func() (err error) {
		claims, _, err = d.Queue.ClaimDeliveries(t.Context(), requests)
		return err
	})
	d.WaitForSessions(1, `wait_event = 'PgSleep'`)
	d.Exec(`UPDATE postern.receivers SET enabled = true, paused = false`)
	require.NoError(t, claiming.Wait())
	sendable := slices.DeleteFunc(claims, func(c queue.Claim) bool { return !c.Enabled })
	require.Len(t, sendable, 1)
	assert.Equal(t, other.ID, sendable[0].ReceiverID)
}
