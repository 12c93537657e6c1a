package scheduler

import (
	"context"
	"errors"
	"time"

	"postern/models/queue"
	"postern/models/wait"
)

const (
	listenRetryInterval = time.Second
	// After a poll on a notification, the next waits pollCooldownFactor times as long as that took. However many
	// processes notify, such polls then use at most a fifth of one connection's time.
	pollCooldownFactor = 4
)

// runListener passes notifications on to runNotifiedPolls. Without it, only the periodic poll finds the deliveries.
func (s *Scheduler) runListener(ctx context.Context) {
	for {
		err := s.Stores.Queue.Listen(ctx, func() {
			select {
			case s.notifications <- struct{}{}:
			default:
			}
		})
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, queue.ErrListenUnavailable) {
			s.Log.Info("events from other replicas wait for the next poll", "poll_interval", pollInterval, "reason", err)
			return
		}
		s.logError("listen for notifications", err)
		if wait.Sleep(ctx, listenRetryInterval) != nil {
			return
		}
	}
}

// runNotifiedPolls polls the queue after each notification. However many arrive during a poll, one more follows.
func (s *Scheduler) runNotifiedPolls(ctx context.Context) {
	poll := s.newTask(ctx, s.newPollJob())
	for {
		select {
		case <-s.notifications:
			startedAt := time.Now()
			poll()
			_ = wait.Sleep(ctx, min(pollCooldownFactor*time.Since(startedAt), pollInterval))
		case <-ctx.Done():
			return
		}
	}
}
