package scheduler_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/redelivery"
	"postern/models/testsupport"
)

func (f *fixture) startRecovery(input redelivery.RecoveryInput) redelivery.Recovery {
	recovery, err := f.Redelivery.StartRecovery(f.t.Context(), f.Main, modeltest.Actor, input)
	require.NoError(f.t, err)
	return recovery
}

func (f *fixture) waitForRecoveries() {
	f.waitUntil("the recoveries", func() bool { return f.CountRows("recoveries WHERE state = 'running'") == 0 })
	f.waitUntilQueueEmpty()
}

func TestRecovery_ResendSurvivesRestartBehindNewEvents(t *testing.T) {
	f := newFixture(t)
	server, receiver := f.startReceiver(respondWithStatus(400), models.ReceiverInput{MaxInFlight: new(4)})
	f.emitEvents(f.Stores, 3)
	since := time.Now()
	f.emitEvents(f.Stores, 50)
	f.waitUntilQueueEmpty()

	blockingHandler, unblock := testsupport.NewBlockingHandler(t, respondWithStatus(200))
	server.SetHandler(blockingHandler)
	recovery := f.startRecovery(redelivery.RecoveryInput{Kind: redelivery.RecoverResend, ReceiverID: receiver.ID, Since: since})
	assert.EqualValues(t, 50, recovery.Total)
	f.waitUntil("the first resends", func() bool { return len(server.Requests()) == 53+4 })
	f.SendEvent("fresh", `{}`)
	assert.Equal(t, 5, f.CountRows("queue"), "the fresh event is next in the queue")

	unblock()
	f.stop()
	f.addReplica()
	f.waitForRecoveries()
	assert.Equal(t, 51, f.CountRows("finished_deliveries WHERE state = 'delivered'"))
	assert.Equal(t, 1, f.CountRows("recoveries WHERE done = 50 AND state = 'done'"))
	assert.Equal(t, 3, f.CountRows("dead_letters WHERE NOT replayed"))
}

func TestRecovery_Backfill(t *testing.T) {
	f := newFixture(t)
	early := f.SendEvent("content.created", `{"locale":"th"}`)
	f.SendEvent("content.created", `{"locale":"en"}`)
	f.SendEvent("media.created", `{"locale":"th"}`)
	server, receiver := f.startReceiver(respondWithStatus(200), models.ReceiverInput{Events: contentEvents, Filter: new(`$.locale == "th"`)})
	f.waitUntilFinished(f.SendEvent("content.updated", `{"locale":"th"}`))
	server.SetHandler(respondWithStatus(404))
	misdirected := f.waitUntilFinished(f.SendEvent("content.updated", `{"locale":"th"}`))
	server.SetHandler(respondWithStatus(200))
	f.ChangeReceiver(receiver, models.ReceiverInput{URL: new(server.URL + "/right")})

	input := redelivery.RecoveryInput{Kind: redelivery.RecoverBackfill, ReceiverID: receiver.ID, URL: server.URL}
	_, err := f.Redelivery.StartRecovery(t.Context(), f.Main, modeltest.Actor, input)
	require.ErrorContains(t, err, "no longer the one that was confirmed")
	input.URL += "/right"
	assert.EqualValues(t, 2, f.startRecovery(input).Total)
	f.waitForRecoveries()

	require.Len(t, server.Requests(), 4)
	backfilled := server.Requests()[2].Body + server.Requests()[3].Body
	assert.Contains(t, backfilled, early.ID.String())
	assert.Contains(t, backfilled, misdirected.Body)
	assert.Equal(t, server.URL, modeltest.GetFullURL(f.GetDelivery(misdirected.ID).URL))
	assert.Zero(t, f.startRecovery(input).Total, "a second backfill finds nothing")
}

func TestRecovery_ReplayAllMatches(t *testing.T) {
	f := newFixture(t)
	server, _ := f.startReceiver(respondWithStatus(400), models.ReceiverInput{})
	_, disabled := f.startReceiver(respondWithStatus(400), models.ReceiverInput{})
	f.emitEvents(f.Stores, 100)
	f.SendEvent("other", `{}`)
	f.waitUntilQueueEmpty()
	f.ChangeReceiver(disabled, models.ReceiverInput{Enabled: new(false)})
	server.SetHandler(respondWithStatus(200))

	replay, err := f.Redelivery.ReplayDeadLetters(t.Context(), f.Main, modeltest.Actor, history.DeadLetterFilter{Event: "Content.Updated"}, false)
	require.NoError(t, err)
	assert.EqualValues(t, 100, replay.Replayed)
	assert.EqualValues(t, 100, replay.Refused)
	f.waitForRecoveries()
	assert.Equal(t, 100, f.CountRows("finished_deliveries WHERE state = 'delivered'"))
	assert.Equal(t, 100, f.CountRows("dead_letters WHERE replayed"))
}

func TestSystemEvents_AreEmittedOnce(t *testing.T) {
	f := newFixture(t)
	names := []string{models.SystemEventFailing, models.SystemEventRecovered, models.SystemEventDisabled, models.SystemEventDeliveryFailed}
	// The listener fails too, which must not make system events of its own.
	listener, _ := f.startReceiver(respondWithStatus(400), models.ReceiverInput{Events: &names})
	everything, _ := f.startReceiver(respondWithStatus(200), models.ReceiverInput{})
	server, receiver := f.startReceiver(respondWithStatus(400), models.ReceiverInput{Events: contentEvents, DisableAfterDays: new(2)})
	waitForSystemEvents := func(count int) {
		listener.WaitForRequests(count)
	}
	f.emitEvents(f.Stores, 200)
	waitForSystemEvents(2)
	f.waitUntilQueueEmpty()
	server.SetHandler(respondWithStatus(200))
	f.emitEvents(f.Stores, 1)
	waitForSystemEvents(3)

	server.SetHandler(respondWithStatus(400))
	f.emitEvents(f.Stores, 1)
	f.waitUntil("failing", func() bool { return f.getHealth(receiver).FailingSince != nil })
	f.Exec(`UPDATE postern.health SET failing_since = failing_since - interval '49 hours'`)
	waitForSystemEvents(4)

	var events []string
	for _, request := range listener.Requests() {
		events = append(events, request.Header.Get("X-Deewan-Event"))
		assert.Contains(t, request.Body, receiver.ID.String())
	}
	assert.ElementsMatch(t, names, events)
	assert.Equal(t, 4, f.CountRows("events WHERE name LIKE 'postern.%'"))
	for _, request := range everything.Requests() {
		assert.False(t, strings.HasPrefix(request.Header.Get("X-Deewan-Event"), "postern."))
	}
	stored, err := f.Receivers.GetReceiver(t.Context(), f.Main, receiver.ID)
	require.NoError(t, err)
	assert.False(t, stored.Enabled)
	assert.Contains(t, stored.DisabledReason, "400 Bad Request")
}

func TestRecovery_RetryWaitingDeliveries(t *testing.T) {
	for name, c := range map[string]struct {
		ordered bool
		waiting int
	}{"unordered": {false, 10}, "ordered": {true, 1}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			server, receiver := f.startReceiver(respondWithStatus(500), models.ReceiverInput{Retry: newRetryInput(5, 3600), Ordered: &c.ordered, MaxInFlight: new(4)})
			f.emitEvents(f.Stores, 10)
			f.waitUntil("the first attempts", func() bool { return f.CountRows("queue WHERE round_attempt_count = 1") == c.waiting })

			server.SetHandler(respondWithStatus(200))
			recovery := f.startRecovery(redelivery.RecoveryInput{Kind: redelivery.RecoverRetry, ReceiverID: receiver.ID})
			assert.EqualValues(t, c.waiting, recovery.Total)
			f.waitForRecoveries()
			assert.Equal(t, 10, f.CountRows("finished_deliveries WHERE state = 'delivered'"))
			assert.Len(t, server.Requests(), 10+c.waiting)
		})
	}
}
