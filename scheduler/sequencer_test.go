package scheduler_test

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/dbtest"
	"postern/models/modeltest"
	"postern/models/stores"
	"postern/models/testsupport"
	"postern/scheduler"
)

// sequence is an ordered receiver with sequenceLength events, whose request number blockedRequestNumber is in flight.
type sequence struct {
	*fixture
	server   *testsupport.RecordingReceiver
	receiver models.Receiver
	events   []models.Receipt
	unblock  func()
}

const sequenceLength, blockedRequestNumber = 6, 3

// startSequence responds to the blocked request with blockedHandler, and to all others with 200.
func startSequence(t *testing.T, blockedHandler http.HandlerFunc) sequence {
	s := sequence{fixture: newFixture(t)}
	blockedHandler, s.unblock = testsupport.NewBlockingHandler(t, blockedHandler)
	var requestCount atomic.Int64
	s.server, s.receiver = s.startReceiver(func(w http.ResponseWriter, r *http.Request) {
		if requestCount.Add(1) == blockedRequestNumber {
			blockedHandler(w, r)
		}
	}, models.ReceiverInput{Ordered: new(true), Events: contentEvents, Retry: newRetryInput(2, 600)})
	s.events = s.emitEvents(s.Stores, sequenceLength)
	s.server.WaitForRequests(blockedRequestNumber)
	return s
}

func (s sequence) requireNoFurtherRequest() {
	s.t.Helper()
	s.waitForPoll()
	require.Len(s.t, s.server.Requests(), blockedRequestNumber)
}

// requireEventsInOrder waits for the queue to drain, and expects one request for each of events.
func (f *fixture) requireEventsInOrder(server *testsupport.RecordingReceiver, events []models.Receipt) {
	f.t.Helper()
	f.waitUntilQueueEmpty()
	require.Len(f.t, server.Requests(), len(events))
	for i, request := range server.Requests() {
		require.Contains(f.t, request.Body, events[i].ID.String(), "request %d", i)
	}
	assert.Equal(f.t, 1, server.MaxConcurrency())
}

func TestSequencer_CommitsOutcomeAndNextLeaseTogether(t *testing.T) {
	for name, c := range map[string]struct {
		batchSize     int
		usesPgBouncer bool
	}{"ordered": {1, false}, "PgBouncer": {1, true}, "batching": {2, false}} {
		t.Run(name, func(t *testing.T) {
			const requestCount = 30
			f := newStoppedFixture(t)
			if c.usesPgBouncer {
				f.Stores, _ = modeltest.Open(t, stores.Config{DatabaseURL: dbtest.PgBouncer(t, f.URL)})
			}
			var previousRequestCount, sharedCommitCount atomic.Int64
			handler := func(http.ResponseWriter, *http.Request) {
				var finishedCount, leaseCommitCount int
				assert.NoError(t, f.SQL.QueryRow(t.Context(), `
					SELECT count(*), count(*) FILTER (WHERE xmin IN (SELECT xmin FROM postern.queue WHERE lease IS NOT NULL))
					FROM postern.finished_deliveries`).Scan(&finishedCount, &leaseCommitCount))
				assert.EqualValues(t, previousRequestCount.Add(1)-1, finishedCount/c.batchSize, "every earlier outcome is committed")
				sharedCommitCount.Add(int64(min(leaseCommitCount, 1)))
			}
			if c.batchSize > 1 {
				f.startBatchReceiver(handler, c.batchSize)
			} else {
				f.startReceiver(handler, models.ReceiverInput{Ordered: new(true)})
			}
			f.emitEvents(f.Stores, requestCount*c.batchSize)
			f.start(scheduler.Config{})
			f.waitUntilQueueEmpty()
			assert.EqualValues(t, requestCount, previousRequestCount.Load())
			assert.Greater(t, sharedCommitCount.Load(), int64(requestCount/2))
		})
	}
}

func TestSequencer_ReceiversKeepOrderAcrossReplicas(t *testing.T) {
	f := newFixture(t)
	replicas := []*stores.Stores{f.Stores, f.addReplica()}
	var servers []*testsupport.RecordingReceiver
	for range 5 {
		server, _ := f.startReceiver(respondWithStatus(200), models.ReceiverInput{Ordered: new(true)})
		servers = append(servers, server)
	}
	var events []models.Receipt
	for i := range 20 {
		events = append(events, f.emitEvents(replicas[i%2], 4)...)
	}
	for _, server := range servers {
		f.requireEventsInOrder(server, events)
	}
}

func TestSequencer_NothingIsSentUntilCommitSucceeds(t *testing.T) {
	s := startSequence(t, respondWithStatus(200))
	s.addReplica()
	// The trigger runs at commit, when the claim's rows have been produced.
	s.Exec(`
		CREATE FUNCTION public.wait_for_lock() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER block_commit AFTER INSERT ON postern.finished_deliveries INITIALLY DEFERRED
		FOR EACH ROW WHEN (NEW.event = 'content.updated') EXECUTE FUNCTION public.wait_for_lock()`)
	lock := s.Begin(`SELECT pg_advisory_xact_lock(1)`)
	s.unblock()
	s.WaitForSessions(1, `wait_event = 'advisory'`)
	s.requireNoFurtherRequest()

	s.Exec(`SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`)
	s.WaitForSessions(1, `wait_event = 'advisory'`)
	s.requireNothingClaimable(s.receiver)
	require.Len(t, s.server.Requests(), blockedRequestNumber)

	require.NoError(t, lock.Rollback(t.Context()))
	s.requireEventsInOrder(s.server, s.events)
}

func TestSequencer_LockedRowHoldsBackNextDelivery(t *testing.T) {
	s := startSequence(t, respondWithStatus(200))
	lock := s.Begin(`SELECT FROM postern.queue WHERE lease IS NOT NULL FOR UPDATE`)
	s.unblock()
	s.requireNoFurtherRequest()
	require.NoError(t, lock.Rollback(t.Context()))
	s.requireEventsInOrder(s.server, s.events)
}

func TestSequencer_RetryHoldsBackNextDelivery(t *testing.T) {
	s := startSequence(t, respondWithStatus(500))
	s.unblock()
	s.waitForAttempt(s.events[blockedRequestNumber-1])
	s.requireNoFurtherRequest()
	s.AdvanceClock(time.Hour)
	s.requireEventsInOrder(s.server, append(s.events[:blockedRequestNumber:blockedRequestNumber], s.events[blockedRequestNumber-1:]...))
}

func TestSequencer_SeesPause(t *testing.T) {
	s := startSequence(t, respondWithStatus(200))
	s.ChangeReceiver(s.receiver, models.ReceiverInput{Paused: new(true)})
	s.unblock()
	s.waitUntilFinished(s.events[blockedRequestNumber-1])
	s.requireNoFurtherRequest()
	s.ChangeReceiver(s.receiver, models.ReceiverInput{Paused: new(false)})
	s.requireEventsInOrder(s.server, s.events)
}

func TestSequencer_SeesEdit(t *testing.T) {
	s := startSequence(t, respondWithStatus(200))
	s.ChangeReceiver(s.receiver, models.ReceiverInput{Headers: &map[string]string{"X-Revision": "2"}})
	s.unblock()
	s.requireEventsInOrder(s.server, s.events)
	assert.Equal(t, "2", s.server.Requests()[blockedRequestNumber].Header.Get("X-Revision"))
}

func TestSequencer_RespectsRateLimit(t *testing.T) {
	f := newFixture(t)
	server, _ := f.startReceiver(respondWithStatus(200), models.ReceiverInput{Ordered: new(true), RatePerSecond: new(20.0)})
	startedAt := time.Now()
	f.requireEventsInOrder(server, f.emitEvents(f.Stores, 20))
	for i, request := range server.Requests() {
		assert.LessOrEqual(t, float64(i), 20*request.ReceivedAt.Sub(startedAt).Seconds()+3, "request %d is within the rate and its burst", i)
	}
}

func TestSequencer_StopLeavesNoLease(t *testing.T) {
	s := startSequence(t, respondWithStatus(200))
	lock := s.Begin(`LOCK postern.finished_deliveries IN SHARE MODE`)
	s.unblock()
	s.WaitForSessions(1, `wait_event_type = 'Lock' AND query LIKE '%record_outcomes%'`)
	var stopping sync.WaitGroup
	stopping.Go(s.stop)
	require.NoError(t, lock.Rollback(t.Context()))
	stopping.Wait()
	assert.Zero(t, s.CountRows("queue WHERE lease IS NOT NULL"))
	assert.Equal(t, len(s.server.Requests()), s.CountRows("finished_deliveries"))

	s.addReplica()
	s.requireEventsInOrder(s.server, s.events)
}
