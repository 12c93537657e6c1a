package scheduler_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/queue"
	"postern/models/testsupport"
	"postern/scheduler"
)

// hourlyBatch is never due within a test, unless it fills up or the test advances the clock.
var hourlyBatch = models.Batch{QuietSeconds: 3600, MaxWaitSeconds: 3 * 3600}

// startBatchReceiver adds a receiver whose body is the array of its events' n, and whose retries wait for hours.
func (f *fixture) startBatchReceiver(handler http.HandlerFunc, maxEvents int) (*testsupport.RecordingReceiver, models.Receiver) {
	batch := hourlyBatch
	batch.MaxEvents = maxEvents
	return f.startReceiver(handler, models.ReceiverInput{
		Contract: new("custom"), Template: new(`{{events[*].data.n}}`), Events: contentEvents, Batch: models.NewNullable(&batch),
		Retry: &models.RetryInput{Attempts: new(3), BaseSeconds: new(7200.0), CapSeconds: new(7200.0)},
	})
}

func (f *fixture) emitNumbers(numbers ...int) (events []models.Receipt) {
	for _, n := range numbers {
		events = append(events, f.SendEvent("content.updated", fmt.Sprintf(`{"n":%d}`, n)))
	}
	return events
}

// requireNothingClaimable claims as another replica would, and finds nothing.
func (f *fixture) requireNothingClaimable(receiver models.Receiver) {
	f.t.Helper()
	require.Empty(f.t, f.claimBatch(receiver))
}

func (f *fixture) claimBatch(receiver models.Receiver) []queue.Claim {
	f.t.Helper()
	claims, _, err := f.Queue.ClaimDeliveries(f.t.Context(), []queue.ClaimRequest{{ReceiverID: receiver.ID, RowLimit: 1, ByteLimit: 8 << 20}})
	require.NoError(f.t, err)
	return claims
}

func listWebhookIDs(requests []testsupport.RecordedRequest) (ids []string) {
	for _, request := range requests {
		ids = append(ids, request.Header.Get("Webhook-Id"))
	}
	return ids
}

func TestBatch_IsDueAfterQuietPeriodOrMaxWait(t *testing.T) {
	f := newStoppedFixture(t)
	_, receiver := f.startBatchReceiver(respondWithStatus(200), 0)
	requireDue := func(expectedMemberCount int) {
		t.Helper()
		if expectedMemberCount == 0 {
			f.requireNothingClaimable(receiver)
		}
		due, err := f.Queue.ListDueReceivers(t.Context())
		require.NoError(t, err)
		require.Len(t, due, min(expectedMemberCount, 1))
		claims := f.claimBatch(receiver)
		require.Len(t, claims, min(expectedMemberCount, 1))
		for _, claim := range claims {
			require.Len(t, claim.Batch.Members, expectedMemberCount)
			_, err := f.Queue.RecordOutcomes(t.Context(), []queue.Outcome{
				{SiteID: f.Main.ID, Lease: claim.Lease, MemberIDs: claim.Batch.ListMemberIDs(), State: models.Delivered, StartedAt: time.Now()},
			})
			require.NoError(t, err)
		}
	}
	for n := range 2 { // each event restarts the quiet period
		f.emitNumbers(n)
		f.AdvanceClock(50 * time.Minute)
		requireDue(0)
	}
	f.AdvanceClock(11 * time.Minute)
	requireDue(2)

	for n := range 3 {
		f.emitNumbers(n)
		f.AdvanceClock(50 * time.Minute)
		requireDue(0)
	}
	f.emitNumbers(3)
	f.AdvanceClock(31 * time.Minute)
	requireDue(4)
}

func TestBatch_QuietPeriodEndsWithoutFurtherEvents(t *testing.T) {
	f := newFixture(t)
	server, receiver := f.startBatchReceiver(respondWithStatus(200), 0)
	f.ChangeReceiver(receiver, models.ReceiverInput{Template: new(`{{count}}`), Batch: models.NewNullable(&models.Batch{QuietSeconds: 0.2})})
	f.emitEvents(f.Stores, 200)
	f.waitUntilQueueEmpty()
	assert.Equal(t, []string{"200"}, server.Bodies())
	assert.Equal(t, 200, f.CountRows("finished_deliveries WHERE state = 'delivered' AND attempts = 1 AND last_status = 200"))
	f.waitUntil("health", func() bool { return f.getHealth(receiver).SumDay().Succeeded > 0 })
	assert.EqualValues(t, 1, f.getHealth(receiver).SumDay().Succeeded, "one request is one attempt")
}

func TestBatch_ReplicasSendOneAtATimeInOrder(t *testing.T) {
	f := newFixture(t)
	f.addReplica()
	handler, unblock := testsupport.NewBlockingHandler(t, respondWithStatus(200))
	server, receiver := f.startBatchReceiver(handler, 3)
	f.emitNumbers(1, 2, 3)
	server.WaitForRequests(1)
	f.emitNumbers(4, 5, 6, 7, 8, 9)
	f.requireNothingClaimable(receiver)
	unblock()
	f.waitUntilQueueEmpty()
	assert.Equal(t, []string{"[1,2,3]", "[4,5,6]", "[7,8,9]"}, server.Bodies())
	assert.Equal(t, 1, server.MaxConcurrency())
}

func TestBatch_EndsAtSizeLimit(t *testing.T) {
	f := newFixture(t)
	server, _ := f.startBatchReceiver(respondWithStatus(200), 0)
	for n := range 3 {
		f.SendEvent("content.updated", fmt.Sprintf(`{"n":%d,"padding":%q}`, n, strings.Repeat("x", 400<<10)))
	}
	assert.Equal(t, "[0,1]", server.WaitForRequests(1)[0].Body)
}

func TestBatch_RetryKeepsMembersAndIDDespiteEdit(t *testing.T) {
	f := newFixture(t)
	server, receiver := f.startBatchReceiver(respondWithStatus(500), 2)
	events := f.emitNumbers(1, 2, 3)
	first := f.waitForAttempt(events[0])
	assert.Equal(t, &first.ID, f.getHealth(receiver).BlockedBy)
	f.ChangeReceiver(receiver, models.ReceiverInput{Batch: models.NewNullable(&models.Batch{QuietSeconds: 3600, MaxEvents: 1})})
	f.requireNothingClaimable(receiver)
	server.SetHandler(respondWithStatus(200))
	f.AdvanceClock(4 * time.Hour)
	f.waitUntilQueueEmpty()

	assert.Equal(t, []string{"[1,2]", "[1,2]", "[3]"}, server.Bodies())
	ids := listWebhookIDs(server.Requests())
	assert.Equal(t, ids[0], ids[1])
	assert.NotEqual(t, ids[1], ids[2])
	assert.Equal(t, 2, f.waitUntilFinished(events[1]).Attempts)
}

func TestBatch_CrashKeepsMembersAndID(t *testing.T) {
	f := newStoppedFixture(t)
	server, receiver := f.startBatchReceiver(respondWithStatus(200), 2)
	lateTransaction := f.Begin(`SELECT postern.emit('main', 'content.updated', '{"n":0}')`)
	f.emitNumbers(1, 2)
	abandoned := f.claimBatch(receiver)
	require.Len(t, abandoned, 1)
	require.NoError(t, lateTransaction.Commit(t.Context()))
	f.emitNumbers(3)
	f.requireNothingClaimable(receiver)

	f.AdvanceClock(30 * time.Minute)
	f.start(scheduler.Config{})
	f.waitUntilQueueEmpty()
	assert.Equal(t, []string{"[1,2]", "[0,3]"}, server.Bodies())
	assert.Equal(t, abandoned[0].Batch.ID.String(), listWebhookIDs(server.Requests())[0])
}

func TestBatch_CancelAndResendRegroupUnderNewID(t *testing.T) {
	f := newFixture(t)
	server, _ := f.startBatchReceiver(respondWithStatus(500), 3)
	events := f.emitNumbers(1, 2, 3)
	cancelled := f.waitForAttempt(events[1])
	require.NoError(t, f.Redelivery.CancelDelivery(t.Context(), f.Main, modeltest.Actor, cancelled.ID))
	server.SetHandler(respondWithStatus(200))
	// Resending the last member ends the wait of all.
	require.NoError(t, f.Redelivery.ResendDelivery(t.Context(), f.Main, modeltest.Actor, f.waitForAttempt(events[2]).ID))
	f.waitUntilQueueEmpty()
	first := f.waitUntilFinished(events[0])
	require.NoError(t, f.Redelivery.ResendDelivery(t.Context(), f.Main, modeltest.Actor, first.ID))
	require.NoError(t, f.Redelivery.ResendDelivery(t.Context(), f.Main, modeltest.Actor, cancelled.ID))
	f.AdvanceClock(2 * time.Hour)
	f.waitUntilQueueEmpty()

	assert.Equal(t, []string{"[1,2,3]", "[1,3]", "[1,2]"}, server.Bodies())
	first = f.GetDelivery(first.ID)
	var batchIDs []string
	for _, attempt := range first.AttemptLog {
		batchIDs = append(batchIDs, attempt.BatchID.String())
	}
	assert.Equal(t, listWebhookIDs(server.Requests()), batchIDs)
	assert.Equal(t, 3, f.CountRows("batches"))
	assert.Equal(t, []models.DeliveryID{first.ID, cancelled.ID}, first.Batches[2].DeliveryIDs)
	assert.Equal(t, "[1,2]", first.Body)
}

func TestBatch_FinalStatusFailsEveryMember(t *testing.T) {
	f := newFixture(t)
	_, receiver := f.startBatchReceiver(respondWithStatus(400), 3)
	f.emitNumbers(1, 2, 3)
	f.waitUntilQueueEmpty()
	assert.Equal(t, 3, f.CountRows("dead_letters WHERE attempts = 1 AND last_status = 400 AND cause = 'refused'"))
	f.waitUntil("health", func() bool { return f.getHealth(receiver).LastFailureAt != nil })
	assert.EqualValues(t, 1, f.getHealth(receiver).SumDay().Failed)
}

func TestBatch_UsesOneSendPermit(t *testing.T) {
	f := newFixture(t)
	server, receiver := f.startBatchReceiver(respondWithStatus(200), 3)
	f.ChangeReceiver(receiver, models.ReceiverInput{RatePerSecond: new(0.001)})
	events := f.emitNumbers(1, 2, 3, 4, 5, 6)
	f.waitUntilFinished(events[2])
	f.requireNothingClaimable(receiver)
	f.AdvanceClock(1001 * time.Second)
	f.waitUntilQueueEmpty()
	assert.Equal(t, []string{"[1,2,3]", "[4,5,6]"}, server.Bodies())
}

func TestBatch_TestEventAndUndeliverableGoAlone(t *testing.T) {
	f := newFixture(t)
	server, receiver := f.startBatchReceiver(respondWithStatus(200), 0)
	outdated := f.emitNumbers(1)[0]
	f.ChangeReceiver(receiver, models.ReceiverInput{URL: new(server.URL + "/moved")})
	waiting := f.emitNumbers(2)[0]
	assert.Equal(t, models.CauseChanged, f.waitUntilFinished(outdated).Cause)
	testID, err := f.Redelivery.SendTestEvent(t.Context(), f.Main, modeltest.Actor, receiver.ID)
	require.NoError(t, err)
	assert.Equal(t, models.Delivered, f.waitUntilFinished(models.Receipt{ID: testID.EventID()}).State)
	assert.Equal(t, []string{"[null]"}, server.Bodies())
	assert.Equal(t, models.Pending, f.ListHistory(history.DeliveryFilter{ID: waiting.ID})[0].State)
}

func TestBatch_RemovingSettingSendsMembersSingly(t *testing.T) {
	f := newFixture(t)
	server, receiver := f.startBatchReceiver(respondWithStatus(500), 2)
	events := f.emitNumbers(1, 2, 3)
	f.waitForAttempt(events[0])
	server.SetHandler(respondWithStatus(200))
	f.ChangeReceiver(receiver, models.ReceiverInput{Batch: models.NewNullable[models.Batch](nil)})
	f.AdvanceClock(4 * time.Hour)
	f.waitUntilQueueEmpty()
	assert.ElementsMatch(t, []string{"[1,2]", "[1]", "[2]", "[3]"}, server.Bodies())
	assert.Equal(t, "[1]", f.waitUntilFinished(events[0]).Body)
}

func TestBatch_PruningRemovesMembership(t *testing.T) {
	f := newFixture(t)
	f.startBatchReceiver(respondWithStatus(200), 2)
	f.emitNumbers(1, 2)
	f.waitUntilQueueEmpty()
	f.startBatchReceiver(respondWithStatus(400), 2)
	f.emitNumbers(3, 4)
	f.waitUntilQueueEmpty()
	_, err := f.Retention.Prune(t.Context(), time.Microsecond)
	require.NoError(t, err)
	assert.Equal(t, 2, f.CountRows("batches"), "the open dead letters keep the second pair of events, with both of its batches")
}
