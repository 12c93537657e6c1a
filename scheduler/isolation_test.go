package scheduler_test

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/queue"
	"postern/models/receivers"
	"postern/models/testsupport"
	"postern/scheduler"
	"postern/scheduler/egress"
)

func subscribeTo(event string) models.ReceiverInput {
	return models.ReceiverInput{Events: &[]string{event}}
}

// assertDeliversOnce checks that a new receiver gets an event, and that the outcome is recorded.
func (f *fixture) assertDeliversOnce() {
	f.t.Helper()
	server, _ := f.startReceiver(respondWithStatus(200), subscribeTo("healthy"))
	assert.Equal(f.t, models.Delivered, f.waitUntilFinished(f.SendEvent("healthy", `{}`)).State)
	assert.Len(f.t, server.Requests(), 1)
}

func TestRun_ReadsFewRowsAfterEmptyQueueWasAnalysed(t *testing.T) {
	f := newFixture(t)
	_, receiver := f.startReceiver(respondWithStatus(200), models.ReceiverInput{})
	f.emitEvents(f.Stores, 1000)
	f.waitUntilQueueEmpty()
	f.Exec(`VACUUM ANALYZE postern.queue`)
	f.Exec(`CREATE EXTENSION pg_stat_statements`)

	f.ChangeReceiver(receiver, models.ReceiverInput{Paused: new(true)})
	for range 4 {
		f.emitEvents(f.Stores, 1000)
	}
	f.ChangeReceiver(receiver, models.ReceiverInput{Paused: new(false)})
	f.waitUntilQueueEmpty()
	var bufferCount int
	require.NoError(t, f.SQL.QueryRow(t.Context(), `
		SELECT sum(shared_blks_hit + shared_blks_read)::bigint FROM pg_stat_statements
		WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) AND query ~ 'record_outcomes|claim_deliveries'`).Scan(&bufferCount))
	assert.Less(t, bufferCount, 60*5000, "buffers for 5,000 deliveries")
}

func TestRecord_SplitsStatementThatTimesOut(t *testing.T) {
	f := newStoppedFixture(t)
	f.Exec(`
		CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF (SELECT count(*) FROM inserted) > 8 THEN PERFORM pg_sleep(60); END IF;
			RETURN NULL;
		END $$;
		CREATE TRIGGER stall AFTER INSERT ON postern.finished_deliveries REFERENCING NEW TABLE AS inserted EXECUTE FUNCTION stall()`)
	handler, unblock := testsupport.NewBlockingHandler(t, respondWithStatus(200))
	server, _ := f.startReceiver(handler, models.ReceiverInput{})
	f.emitEvents(f.Stores, 64)
	f.start(scheduler.Config{DatabaseTimeout: 3 * time.Second})
	server.WaitForRequests(64)
	unblock()

	f.waitUntilQueueEmpty()
	assert.Len(t, server.Requests(), 64)
	assert.Contains(t, f.log.String(), "could not record outcomes: the database is reachable, but the statement timed out")
}

func TestClaim_ContinuesWhilePagesHoldTheirConnections(t *testing.T) {
	f := newFixture(t)
	server, _ := f.startReceiver(respondWithStatus(200), models.ReceiverInput{})
	tx := f.Begin(`LOCK postern.audit_entries`)
	var pages errgroup.Group
	for range 40 {
		pages.Go(func() error {
			_, err := f.Audit.ListEntries(t.Context(), f.Main, models.Paging{})
			return err
		})
	}
	f.WaitForSessions(8, `wait_event_type = 'Lock'`)

	f.SendEvent("a", `{}`)
	server.WaitForRequests(1)
	f.waitUntil("the outcome and health", func() bool { return f.CountRows("health WHERE last_success_at IS NOT NULL") == 1 })
	require.NoError(t, f.DB.CheckReady(t.Context()))
	require.NoError(t, tx.Rollback(t.Context()))
	require.NoError(t, pages.Wait())
}

func TestSignal_LockedReceiverDelaysNoOther(t *testing.T) {
	f := newFixture(t)
	server, receiver := f.startReceiver(respondWithStatus(410), models.ReceiverInput{Contract: new("standard"), Events: &[]string{"gone"}})
	tx := f.Begin(`SELECT FROM postern.receivers WHERE id = $1 FOR UPDATE`, receiver.ID)
	assert.Equal(t, models.Failed, f.waitUntilFinished(f.SendEvent("gone", `{}`)).State)
	next := f.SendEvent("gone", `{}`)
	f.assertDeliversOnce()

	require.NoError(t, tx.Rollback(t.Context()))
	assert.Equal(t, models.CauseChanged, f.waitUntilFinished(next).Cause, "it is disabled once the lock is gone")
	assert.Len(t, server.Requests(), 1)
}

func TestRecord_LockedRowDelaysNoOther(t *testing.T) {
	for table, status := range map[string]int{"queue": 200, "dead_letters": 400, "health": 200} {
		t.Run(table, func(t *testing.T) {
			f := newFixture(t)
			server, receiver := f.startReceiver(respondWithStatus(400), subscribeTo("locked"))
			event := f.SendEvent("locked", `{}`)
			delivery := f.waitUntilFinished(event)
			f.waitUntil("health", func() bool { return f.CountRows("health") == 1 })
			handler, unblock := testsupport.NewBlockingHandler(t, respondWithStatus(status))
			server.SetHandler(handler)
			require.NoError(t, f.Redelivery.ResendDelivery(t.Context(), f.Main, modeltest.Actor, delivery.ID))
			server.WaitForRequests(2)
			tx := f.Begin(`SELECT FROM postern.` + table + ` FOR UPDATE`)
			unblock()

			f.assertDeliversOnce()
			f.waitUntil("the other's health", func() bool { return f.CountRows("health") == 2 })
			require.NoError(t, tx.Rollback(t.Context()))
			assert.Equal(t, 2, f.waitUntilFinished(event).Attempts)
			f.waitUntil("both attempts in health", func() bool {
				day := f.getHealth(receiver).SumDay()
				return day.Succeeded+day.Failed == 2
			})
			assert.Len(t, server.Requests(), 2)
		})
	}
}

func TestClaim_UnusableReceiverStaysPendingAndDelaysNoOther(t *testing.T) {
	for name, c := range map[string]struct{ corrupt, repair string }{
		"unknown contract": {`contract = 'later'`, `contract = 'deewan'`},
		"unreadable row":   {`headers = '[1]'`, `headers = '{}'`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newStoppedFixture(t)
			server, broken := f.startReceiver(respondWithStatus(200), models.ReceiverInput{})
			healthy, _ := f.startReceiver(respondWithStatus(200), models.ReceiverInput{})
			f.Exec(`UPDATE postern.receivers SET `+c.corrupt+` WHERE id = $1`, broken.ID)
			f.SendEvent("a", `{}`)
			f.start(scheduler.Config{})

			healthy.WaitForRequests(1)
			f.waitForLog(broken.ID.String())
			f.waitUntil("one pending delivery", func() bool { return f.CountRows("queue") == 1 })
			assert.Equal(t, 1, f.CountRows("queue WHERE attempts = 0 AND lease IS NULL"))
			f.Exec(`UPDATE postern.receivers SET `+c.repair+` WHERE id = $1`, broken.ID)
			server.WaitForRequests(1)
		})
	}
}

// panickingHandler panics for one message, and so inside the code that logs it.
type panickingHandler struct {
	slog.Handler
	message string
}

func (h panickingHandler) Handle(ctx context.Context, record slog.Record) error {
	if record.Message == h.message {
		panic(h.message)
	}
	return h.Handler.Handle(ctx, record)
}

// panickingTracer panics for one event name, and so inside its attempt.
type panickingTracer struct{ event string }

func (p panickingTracer) StartAttempt(parent models.TraceContext, _ *receivers.Target, claim *queue.Claim) (models.TraceContext, func(egress.Result)) {
	if claim.Event == p.event {
		panic(p.event)
	}
	return parent, func(egress.Result) {}
}

func TestRun_SurvivesPanics(t *testing.T) {
	f := newStoppedFixture(t)
	f.SendEvent("expired", `{}`)
	f.start(scheduler.Config{
		Retention: time.Nanosecond,
		Log:       slog.New(panickingHandler{slog.NewTextHandler(&f.log, nil), "history pruned"}),
		Observe:   func(scheduler.Report) { panic("observe") },
		Tracer:    panickingTracer{event: "corrupt"},
	})
	f.waitForLog(`could not prune the history" error="panic: history pruned`)

	f.startReceiver(respondWithStatus(200), models.ReceiverInput{Events: &[]string{"valid", "corrupt"}})
	f.SendEvent("valid", `{}`)
	f.waitForLog("panic: observe")
	event := f.SendEvent("corrupt", `{}`)
	f.waitForLog("could not send a delivery")
	f.assertDeliversOnce()
	assert.Zero(t, f.ListHistory(history.DeliveryFilter{ID: event.ID})[0].Attempts)
}

func TestDeliver_ExhaustedFileDescriptorsUseNoAttempt(t *testing.T) {
	f := newStoppedFixture(t)
	var dialCount atomic.Int64
	f.start(scheduler.Config{Client: f.newClient(egress.Config{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if dialCount.Add(1) <= 2 {
			return nil, &net.OpError{Op: "dial", Net: network, Err: os.NewSyscallError("socket", syscall.EMFILE)}
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}})})
	f.startReceiver(respondWithStatus(200), models.ReceiverInput{Retry: newRetryInput(1, 1)})

	delivery := f.waitUntilFinished(f.SendEvent("a", `{}`))
	assert.Equal(t, models.Delivered, delivery.State)
	assert.Len(t, delivery.AttemptLog, 1)
	f.stop()
	assert.Equal(t, 1, f.CountRows("health WHERE last_failure_at IS NULL"))
	assert.Contains(t, f.log.String(), "without using an attempt")
}

func TestClaim_ReceiversThatTimedOutGetLittleCapacity(t *testing.T) {
	f := newStoppedFixture(t)
	f.start(scheduler.Config{MaxRequests: 26}) // pools of 8, 2 and 16 requests
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	server, first := f.startReceiver(hang, models.ReceiverInput{Events: &[]string{"hang"}, TimeoutSeconds: new(0.05), Retry: newRetryInput(1, 1)})
	receivers := []models.Receiver{first}
	for range 9 {
		receivers = append(receivers, f.AddReceiver(models.ReceiverInput{URL: &server.URL, Events: &first.Events, TimeoutSeconds: new(0.05), Retry: newRetryInput(1, 1)}))
	}
	f.SendEvent("hang", `{}`)
	f.waitUntilQueueEmpty()

	handler, unblock := testsupport.NewBlockingHandler(t, respondWithStatus(200))
	server.SetHandler(handler)
	for _, receiver := range receivers {
		f.ChangeReceiver(receiver, models.ReceiverInput{TimeoutSeconds: new(testsupport.WaitTimeout.Seconds())})
	}
	f.SendEvent("hang", `{}`)
	f.waitUntil("the pool to fill", func() bool { return f.CountRows("queue WHERE lease IS NOT NULL") >= 2 })
	f.assertDeliversOnce()
	assert.Equal(t, 2, f.CountRows("queue WHERE lease IS NOT NULL"))
	unblock()
	f.waitUntilQueueEmpty()
	assert.Equal(t, 11, f.CountRows("finished_deliveries WHERE state = 'delivered' AND attempts = 1"), "waiting for capacity uses no attempt")
}

func TestFailureLog_SummarisesMassOutage(t *testing.T) {
	f := newFixture(t)
	f.startReceiver(respondWithStatus(400), models.ReceiverInput{})
	f.emitEvents(f.Stores, 1000)
	f.waitUntilQueueEmpty()
	f.stop()
	log := f.log.String()
	assert.Less(t, strings.Count(log, "\n"), 200)
	assert.Regexp(t, `more deliveries failed" deliveries=\d+ receivers=1 most.site=main .* most.reason=".*400 Bad Request`, log)
}
