package scheduler

import (
	"context"
	"time"

	"postern/models"
)

// receiverSignal is what a batch of responses says about a whole receiver.
type receiverSignal struct {
	// jobs each hold one block on the receiver.
	jobs []*job
	// disablingJob is the first job whose response disables the receiver, if any.
	disablingJob   *job
	shouldThrottle bool
	pauseDuration  time.Duration
	// shouldReduceRate is false if all requests had started before the receiver was last throttled.
	shouldReduceRate bool
}

// runSignalHandler disables and throttles receivers, then passes the outcomes on to the recorder. If another
// transaction has locked a receiver, only that receiver waits: it stays blocked until its signal is applied.
func (s *Scheduler) runSignalHandler(ctx context.Context) {
	for first := range s.signals {
		for _, signal := range groupSignals(takeBuffered(first, s.signals, maxRecordRows)) {
			if !s.applyReceiverSignal(ctx, signal) {
				s.retryInBackground(ctx, func() bool { return s.applyReceiverSignal(ctx, signal) })
			}
			if signal.shouldReduceRate {
				signal.jobs[0].receiver.throttledAt = time.Now()
			}
			for _, j := range signal.jobs {
				s.outcomes <- j
			}
		}
	}
}

func groupSignals(jobs []*job) map[*receiverState]*receiverSignal {
	signals := map[*receiverState]*receiverSignal{}
	for _, j := range jobs {
		if signals[j.receiver] == nil {
			signals[j.receiver] = &receiverSignal{}
		}
		signal := signals[j.receiver]
		signal.jobs = append(signal.jobs, j)
		if j.shouldDisable && signal.disablingJob == nil {
			signal.disablingJob = j
		}
		if j.shouldThrottle {
			signal.shouldThrottle, signal.pauseDuration = true, max(signal.pauseDuration, j.pauseDuration)
			signal.shouldReduceRate = signal.shouldReduceRate || j.outcome.StartedAt.After(j.receiver.throttledAt)
		}
	}
	return signals
}

// applyReceiverSignal returns false if it must be called again later.
func (s *Scheduler) applyReceiverSignal(ctx context.Context, signal *receiverSignal) bool {
	err := s.retryWhileUnavailable(ctx, func(ctx context.Context) error {
		if j := signal.disablingJob; j != nil {
			if err := s.Stores.Health.DisableReceiver(ctx, j.target.ID, j.target.URL, j.outcome.Error); err != nil {
				return err
			}
			s.Log.Warn("receiver disabled", "site", j.target.Site, "receiver", j.target.ID, "reason", j.outcome.Error)
			signal.disablingJob = nil
		}
		if !signal.shouldThrottle {
			return nil
		}
		return s.Stores.Queue.ThrottleReceiver(ctx, signal.jobs[0].target.ID, signal.pauseDuration, signal.shouldReduceRate)
	})
	s.logError("disable or throttle a receiver", err, "receiver", signal.jobs[0].target.ID)
	if models.IsLockConflict(err) || models.IsTimeout(err) {
		return false
	}
	for _, j := range signal.jobs {
		s.limiter.unblock(j.receiver)
	}
	return true
}
