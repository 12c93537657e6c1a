package queue_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/models/queue"
	"postern/models/testsupport"
)

// newPoller returns a function that polls from where it last stopped, and returns how many receivers it found.
func newPoller(t *testing.T, d *modeltest.Database) (poll func() int) {
	var cursor queue.PollCursor
	poll = func() int {
		dueReceivers, next, err := d.Queue.PollDueReceivers(t.Context(), cursor)
		require.NoError(t, err)
		cursor = next
		return len(dueReceivers)
	}
	poll()
	return poll
}

func TestPollDueReceivers_FindsEachChangeOnce(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.AddReceiver(models.ReceiverInput{})
	poll := newPoller(t, d)
	expectChange := func(description string) queue.Claim {
		testsupport.WaitUntil(t, description, func() bool { return poll() == 1 })
		assert.Zero(t, poll(), description)
		claims := modeltest.ClaimDueDeliveries(t, d)
		require.Len(t, claims, 1, description)
		return claims[0]
	}

	late := d.Begin(`SELECT postern.emit('main', 'late', '{}')`)
	d.SendEvent("a", `{}`)
	modeltest.RecordOutcomes(t, d, queue.Released, expectChange("a new event"))
	claim := expectChange("a released lease")
	_, err := d.Queue.RecordOutcomes(t.Context(), []queue.Outcome{
		{SiteID: d.Main.ID, ID: claim.ID, Lease: claim.Lease, State: models.Pending, Wait: 300 * time.Millisecond},
	})
	require.NoError(t, err)
	modeltest.RecordOutcomes(t, d, models.Pending, expectChange("a retry"))
	assert.Zero(t, poll(), "a retry that is not due")

	require.NoError(t, d.Redelivery.ResendDelivery(t.Context(), d.Main, modeltest.Actor, claim.ID))
	modeltest.RecordOutcomes(t, d, models.Failed, expectChange("a resend of a pending delivery"))
	require.NoError(t, d.Redelivery.ResendDelivery(t.Context(), d.Main, modeltest.Actor, claim.ID))
	expectChange("a resend of a failed delivery")
	require.NoError(t, late.Commit(t.Context()))
	assert.Equal(t, "late", expectChange("a transaction that commits late").Event)
}

// countBuffers returns the buffers that a query reads, once its plans are cached.
func countBuffers(t *testing.T, d *modeltest.Database, setUp, query string) int {
	var plans []struct {
		Plan struct {
			Hit  int `json:"Shared Hit Blocks"`
			Read int `json:"Shared Read Blocks"`
		}
	}
	tx := d.Begin(setUp)
	for range 2 {
		require.NoError(t, tx.QueryRow(t.Context(), `EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) `+query).Scan(&plans))
	}
	require.NoError(t, tx.Rollback(t.Context()))
	return plans[0].Plan.Hit + plans[0].Plan.Read
}

func TestClaimDeliveries_SkipsDeadRowsDuringLongTransaction(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	receiver := d.AddReceiver(models.ReceiverInput{Ordered: new(true)})
	d.Begin(`SELECT pg_current_xact_id()`)
	for range 10 {
		_, _, err := d.Ingest.EmitBatch(t.Context(), d.Main, "", slices.Repeat([]models.NewEvent{modeltest.NewEvent("a", `{}`)}, 1000))
		require.NoError(t, err)
	}
	d.Exec(`DELETE FROM postern.queue`)
	d.SendEvent("a", `{}`)
	d.SendEvent("b", `{}`)
	modeltest.RecordOutcomes(t, d, models.Delivered, modeltest.ClaimDueDeliveries(t, d)...)

	const maxBuffers = 50
	assert.Greater(t, countBuffers(t, d, `SELECT`, `SELECT * FROM postern.list_due_receivers()`), 4*maxBuffers, "a scan reads the dead rows")
	assert.Less(t, countBuffers(t, d, `SELECT`, `SELECT * FROM postern.poll_due_receivers(pg_current_snapshot()::text, now())`), maxBuffers)
	assert.Less(t, countBuffers(t, d, `UPDATE postern.receiver_throttles SET checkpoint_at = now()`,
		`SELECT * FROM postern.claim_deliveries(2147483647, 1, '{`+receiver.ID.String()+`}', '{-infinity}', '{1}', '{1000}')`), maxBuffers)
}

func TestClaimDeliveries_OrderedFindsLateCommitBeforeCheckpoint(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.AddReceiver(models.ReceiverInput{Ordered: new(true)})
	late := d.Begin(`SELECT postern.emit('main', 'late', '{}')`)
	d.SendEvent("first", `{}`)
	d.SendEvent("last", `{}`)
	for _, expected := range []string{"first", "late", "last"} {
		claims := modeltest.ClaimDueDeliveries(t, d)
		require.Len(t, claims, 1)
		assert.Equal(t, expected, claims[0].Event)
		d.Exec(`UPDATE postern.receiver_throttles SET checkpoint_at = 'infinity'`) // however slow the test is
		if expected == "first" {
			require.NoError(t, late.Commit(t.Context()))
		}
		assert.Empty(t, modeltest.ClaimDueDeliveries(t, d), "one is in flight")
		modeltest.RecordOutcomes(t, d, models.Delivered, claims...)
	}
}

func TestClaimDeliveries_ByteLimitReturnsRatePermit(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	receiver := d.AddReceiver(models.ReceiverInput{RatePerSecond: new(0.001)})
	d.SendEvent("a", `{}`)
	claims, remainders, err := d.Queue.ClaimDeliveries(t.Context(), []queue.ClaimRequest{
		{DueReceiver: queue.DueReceiver{ReceiverID: receiver.ID}, RowLimit: 1, ByteLimit: 1},
	})
	require.NoError(t, err)
	assert.Empty(t, claims)
	require.Len(t, remainders, 1)
	assert.Equal(t, 2, remainders[0].RequiredBytes)
	assert.Zero(t, remainders[0].Delay)
	assert.Len(t, modeltest.ClaimDueDeliveries(t, d), 1)
}

func TestClaimDeliveries_OverdueRetryComesFirstOnceOrdered(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	receiver := d.AddReceiver(models.ReceiverInput{})
	d.SendEvent("first", `{}`)
	modeltest.RecordOutcomes(t, d, models.Pending, modeltest.ClaimDueDeliveries(t, d)...)
	d.SendEvent("second", `{}`)
	d.Exec(`UPDATE postern.queue SET due_at = now() WHERE event = 'first'`)
	d.ChangeReceiver(receiver, models.ReceiverInput{Ordered: new(true)})
	claims := modeltest.ClaimDueDeliveries(t, d)
	require.Len(t, claims, 1)
	assert.Equal(t, "first", claims[0].Event)
}
