package scheduler_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/dbtest"
	"postern/models/modeltest"
	"postern/models/stores"
	"postern/models/testsupport"
)

func TestClaim_NothingIsSentBeforeCommit(t *testing.T) {
	f := newFixture(t)
	server, _ := f.startReceiver(respondWithStatus(200), models.ReceiverInput{})
	emitIn := func(name string) (commit, rollback func() error) {
		tx := f.Begin(`SELECT postern.emit('main', $1, '{}')`, name)
		return func() error { return tx.Commit(t.Context()) }, func() error { return tx.Rollback(t.Context()) }
	}
	commit, _ := emitIn("late")
	_, rollback := emitIn("undone")
	f.waitUntilFinished(f.SendEvent("first", `{}`))
	require.Len(t, server.Requests(), 1)

	require.NoError(t, rollback())
	require.NoError(t, commit())
	f.waitUntilQueueEmpty()
	require.Len(t, server.Requests(), 2)
	assert.Equal(t, "late", server.Requests()[1].Header.Get("X-Deewan-Event"))
}

func TestClaim_WaitingDeliveriesHoldNoLease(t *testing.T) {
	f := newFixture(t)
	blockingHandler, unblock := testsupport.NewBlockingHandler(t, respondWithStatus(200))
	server, _ := f.startReceiver(blockingHandler, models.ReceiverInput{MaxInFlight: new(20)})
	for range 5 {
		f.emitEvents(f.Stores, 1000)
	}
	f.waitUntil("max_in_flight requests", func() bool { return len(server.Requests()) == 20 })
	assert.Equal(t, 20, f.CountRows("queue WHERE lease IS NOT NULL"))
	f.Exec(`UPDATE postern.queue SET due_at = due_at - interval '1 hour' WHERE lease IS NULL`)
	unblock()
	f.waitUntilQueueEmpty()
	assert.Equal(t, 5000, f.CountRows("finished_deliveries WHERE state = 'delivered' AND attempts = 1"))
	assert.Equal(t, 20, server.MaxConcurrency())
}

func TestClaim_HangingReceiversLeaveCapacity(t *testing.T) {
	for name, c := range map[string]struct{ receivers, events, size int }{"sockets": {40, 70, 0}, "bytes": {9, 12, 1 << 19}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			blockingHandler, _ := testsupport.NewBlockingHandler(t, respondWithStatus(200))
			hanging, first := f.startReceiver(blockingHandler, models.ReceiverInput{Events: &[]string{"hang"}})
			for range c.receivers - 1 {
				f.AddReceiver(models.ReceiverInput{URL: new(modeltest.GetFullURL(first.URL)), Events: &first.Events, TimeoutSeconds: &first.TimeoutSeconds})
			}
			f.startReceiver(respondWithStatus(200), models.ReceiverInput{Events: &[]string{"healthy"}})
			for range c.events {
				f.SendEvent("hang", `{"pad":"`+strings.Repeat("x", c.size)+`"}`)
			}
			hanging.WaitForRequests(c.receivers)

			assert.Equal(t, models.Delivered, f.waitUntilFinished(f.SendEvent("healthy", `{}`)).State)
			assert.Equal(t, 1, f.CountRows("attempts"), "it did not have to wait for a timeout")
			assert.Less(t, f.CountRows("queue WHERE lease IS NOT NULL"), c.receivers*min(c.events, models.DefaultMaxInFlight), "the pools limited them")
		})
	}
}

func TestClaim_ReplicasSendEachDeliveryOnce(t *testing.T) {
	for name, route := range map[string]func(testing.TB, string) string{
		"direct":    func(_ testing.TB, url string) string { return url },
		"PgBouncer": dbtest.PgBouncer,
	} {
		t.Run(name, func(t *testing.T) {
			f := newStoppedFixture(t)
			f.URL = route(t, f.URL)
			replicas := []*stores.Stores{f.addReplica(), f.addReplica()}
			f.Stores = replicas[0]
			server, _ := f.startReceiver(respondWithStatus(200), models.ReceiverInput{MaxInFlight: new(8)})
			var emitters sync.WaitGroup
			for i := range 8 {
				emitters.Go(func() {
					for range 10 {
						f.emitEvents(replicas[i%2], 10)
					}
				})
			}
			emitters.Wait()
			f.waitUntilQueueEmpty()
			bodies := map[string]bool{}
			for _, request := range server.Requests() {
				bodies[request.Body] = true
			}
			assert.Len(t, bodies, 800)
			assert.Len(t, server.Requests(), 800)
		})
	}
}

func TestRecord_RejectedOutcomeFailsAfterTenExpiredLeases(t *testing.T) {
	f := newFixture(t)
	f.Exec(`ALTER TABLE postern.finished_deliveries ADD CHECK (last_status <> 299)`)
	server, _ := f.startReceiver(respondWithStatus(299), models.ReceiverInput{Events: &[]string{"poison"}})
	f.startReceiver(respondWithStatus(200), models.ReceiverInput{Events: &[]string{"fine"}})
	event := f.SendEvent("poison", `{}`)
	assert.Equal(t, models.Delivered, f.waitUntilFinished(f.SendEvent("fine", `{}`)).State)
	for sent := 1; sent <= 10; sent++ {
		f.waitUntil("the next send", func() bool { return len(server.Requests()) == sent })
		f.AdvanceClock(time.Hour)
	}
	delivery := f.waitUntilFinished(event)
	assert.Equal(t, models.CauseLost, delivery.Cause)
	assert.Zero(t, delivery.Attempts, "expired leases use no attempt")
	assert.Len(t, server.Requests(), 10)
}

func TestRun_StopRecordsRequestsInFlight(t *testing.T) {
	f := newFixture(t)
	blockingHandler, unblock := testsupport.NewBlockingHandler(t, respondWithStatus(http.StatusOK))
	server, _ := f.startReceiver(blockingHandler, models.ReceiverInput{})
	f.emitEvents(f.Stores, 3)
	f.waitUntil("the sends", func() bool { return len(server.Requests()) == 3 })
	var stopping sync.WaitGroup
	stopping.Go(f.stop)
	f.waitUntil("the periodic jobs to stop", func() bool {
		return f.CountRows(`sites, pg_stat_activity a WHERE a.datname = current_database() AND a.application_name = 'postern' AND a.query_start > now() - interval '300 ms'`) == 0
	})
	unblock()
	stopping.Wait()
	assert.Equal(t, 3, f.CountRows("finished_deliveries WHERE state = 'delivered'"))
	assert.Equal(t, 1, f.CountRows("hourly_attempts WHERE succeeded = 3"))
}
