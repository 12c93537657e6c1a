package scheduler

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"postern/models"
	"postern/models/queue"
	"postern/models/receivers"
)

func addOutcome(b *healthBuffer, id models.ID, state models.State) {
	target := &receivers.Target{Receiver: models.Receiver{ID: id}}
	b.add(Report{Target: target, Outcome: queue.Outcome{State: state, StartedAt: time.Now()}}, false)
}

// flushBuffer acts as a flush that stores every delta, and returns the DelaySeconds of each.
func flushBuffer(b *healthBuffer, routineLimit int) map[models.ID]float64 {
	delays := map[models.ID]float64{}
	for _, delta := range b.takeDeltas(routineLimit) {
		delays[delta.ReceiverID] = delta.DelaySeconds
	}
	clear(b.unwritten)
	return delays
}

func TestTakeDeltas_DelaysOnlyRoutineSuccesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, oldest, newest, failing := newHealthBuffer(), models.NewID(), models.NewID(), models.NewID()
		addOutcome(b, oldest, models.Delivered)
		time.Sleep(time.Second) // on synctest's clock
		addOutcome(b, newest, models.Delivered)
		addOutcome(b, failing, models.Pending)
		assert.Equal(t, map[models.ID]float64{oldest: 0, failing: 0}, flushBuffer(b, 1))

		addOutcome(b, failing, models.Delivered)
		assert.Equal(t, map[models.ID]float64{failing: 0}, flushBuffer(b, 0), "a success after a failure is not delayed")

		time.Sleep(maxHealthDelay)
		assert.Equal(t, map[models.ID]float64{newest: maxHealthDelay.Seconds()}, flushBuffer(b, 0))
		assert.Empty(t, flushBuffer(b, math.MaxInt))
	})
}
