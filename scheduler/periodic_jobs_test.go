package scheduler

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestNewTask_OnlyRepeatedSlowRunsCauseCooldown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runDuration time.Duration
		var runCount int
		task := new(Scheduler).newTask(t.Context(), periodicJob{interval: time.Second, timeout: time.Minute, cooldownFactor: 100, run: func(context.Context) error {
			runCount++
			time.Sleep(runDuration)
			return nil
		}})
		countRuns := func(tickCount int, duration time.Duration) int {
			runDuration, runCount = duration, 0
			for range tickCount {
				task()
				time.Sleep(time.Second)
			}
			return runCount
		}

		assert.Equal(t, 2, countRuns(2, 250*time.Millisecond))
		assert.Equal(t, 5, countRuns(5, time.Millisecond))
		assert.Equal(t, 3, countRuns(27, 250*time.Millisecond), "the third slow run starts a cooldown of 25 s")
		assert.Equal(t, 5, countRuns(5, time.Millisecond))
	})
}
