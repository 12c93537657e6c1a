package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/testsupport"
)

func TestThrottle_RateHoldsAcrossReplicas(t *testing.T) {
	f := newFixture(t)
	other := f.addReplica()
	server, _ := f.startReceiver(respondWithStatus(200), models.ReceiverInput{RatePerSecond: new(20.0)})
	started := time.Now()
	f.emitEvents(f.Stores, 15)
	f.emitEvents(other, 15)
	f.waitUntilQueueEmpty()
	require.Len(t, server.Requests(), 30)
	for i, request := range server.Requests() {
		assert.LessOrEqual(t, float64(i), 20*request.ReceivedAt.Sub(started).Seconds()+3, "never ahead of the rate, but for a small burst")
	}
	assert.Equal(t, 30, f.CountRows("finished_deliveries WHERE attempts = 1"), "waiting uses no attempt")
}

func TestClaim_PausedReceiverKeepsQueueing(t *testing.T) {
	f := newFixture(t)
	other := f.addReplica()
	server, receiver := f.startReceiver(respondWithStatus(200), models.ReceiverInput{Events: contentEvents})
	f.emitEvents(other, 1)
	f.waitUntilQueueEmpty()
	f.ChangeReceiver(receiver, models.ReceiverInput{Paused: new(true)})
	f.emitEvents(other, 5)
	f.waitForPoll()
	assert.Len(t, server.Requests(), 1)
	assert.Equal(t, 5, f.getHealth(receiver).Backlog)

	f.ChangeReceiver(receiver, models.ReceiverInput{Paused: new(false)})
	f.waitUntilQueueEmpty()
	assert.Len(t, server.Requests(), 6)
}

func TestThrottle_OrderHoldsAcrossReplicas(t *testing.T) {
	f := newFixture(t)
	other := f.addReplica()
	server, receiver := f.startReceiver(respondWithStatus(500), models.ReceiverInput{Ordered: new(true), Events: contentEvents, Retry: newRetryInput(2, 600)})
	events := append(f.emitEvents(f.Stores, 20), f.emitEvents(other, 20)...)

	head := f.waitForAttempt(events[0])
	f.waitForPoll()
	require.Len(t, server.Requests(), 1, "a retry holds back what follows")
	assert.Equal(t, &head.ID, f.getHealth(receiver).BlockedBy)

	server.SetHandler(respondWithStatus(400))
	f.AdvanceClock(time.Hour)
	f.waitUntilQueueEmpty()
	require.Len(t, server.Requests(), 41, "a final failure lets it go")
	for i, request := range server.Requests()[1:] {
		assert.Contains(t, request.Body, events[i].ID.String())
	}
	assert.Equal(t, 1, server.MaxConcurrency())
}

func TestThrottle_OrderedStaysSerialWhenEarlierEventCommitsLate(t *testing.T) {
	f := newFixture(t)
	f.addReplica()
	blockingHandler, unblock := testsupport.NewBlockingHandler(t, respondWithStatus(200))
	server, _ := f.startReceiver(blockingHandler, models.ReceiverInput{Ordered: new(true), Events: contentEvents})
	tx := f.Begin(`SELECT postern.emit('main', 'content.created', '{}')`)
	f.emitEvents(f.Stores, 1)
	f.waitUntil("the first send", func() bool { return len(server.Requests()) == 1 })
	require.NoError(t, tx.Commit(t.Context()))
	f.waitForPoll()
	assert.Len(t, server.Requests(), 1)
	unblock()
	f.waitUntilQueueEmpty()
}

func TestThrottle_429LimitsReceiverUntilItRecovers(t *testing.T) {
	f := newFixture(t)
	other := f.addReplica()
	server, receiver := f.startReceiver(respondWithStatus(200), models.ReceiverInput{Events: contentEvents})
	f.emitEvents(other, 1)
	f.waitUntilQueueEmpty()
	server.SetHandler(respondWithStatus(429, "Retry-After", "600"))
	f.waitForAttempt(f.emitEvents(f.Stores, 1)[0])
	f.emitEvents(other, 5)
	f.waitForPoll()
	require.Len(t, server.Requests(), 2, "the other replica holds back too")
	health := f.getHealth(receiver)
	require.NotNil(t, health.HeldUntil)
	assert.InDelta(t, 10, *health.SlowedRate, 1)

	server.SetHandler(respondWithStatus(200))
	f.Exec(`UPDATE postern.receiver_throttles SET adaptive_rate = 295`)
	f.AdvanceClock(time.Hour)
	f.waitUntil("full speed", func() bool {
		f.emitEvents(other, 1)
		return f.CountRows("receiver_throttles") == 0
	})
}

func TestThrottle_429HalvesConfiguredRate(t *testing.T) {
	f := newFixture(t)
	_, receiver := f.startReceiver(respondWithStatus(429), models.ReceiverInput{RatePerSecond: new(4.0)})
	f.waitForAttempt(f.SendEvent("a", `{}`))
	assert.InDelta(t, 2, *f.getHealth(receiver).SlowedRate, 0.01)
}

func TestThrottle_502ThrottlesOnlyUnderStandard(t *testing.T) {
	f := newFixture(t)
	for contract, expected := range map[string]bool{"standard": true, "deewan": false} {
		_, receiver := f.startReceiver(respondWithStatus(502), models.ReceiverInput{Contract: &contract, Events: &[]string{contract}, Retry: newRetryInput(2, 600)})
		delivery := f.waitForAttempt(f.SendEvent(contract, `{}`))
		assert.Equal(t, expected, f.getHealth(receiver).SlowedRate != nil, contract)
		assert.Equal(t, 1, f.CountRows("deliveries WHERE last_error_code = 'http_status' AND id = '"+delivery.ID.String()+"'"))
	}
}
