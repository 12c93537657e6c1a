package scheduler

import (
	"context"
	"time"

	"postern/models"
	"postern/models/queue"
)

const (
	// With maxUnrecorded outcomes buffered, workers block, and so nothing more is claimed.
	maxUnrecorded = 2048
	maxRecordRows = 1000
	// A statement costs as much as about thirty rows, so outcomes are batched. The delay grows with the
	// size of the previous batch.
	minFlushDelay    = 3 * time.Millisecond
	flushDelayPerRow = 100 * time.Microsecond
	maxFlushDelay    = 30 * time.Millisecond
)

// submitOutcome passes a finished job on to be recorded.
func (s *Scheduler) submitOutcome(j *job) {
	j.claim.DiscardData()
	hasSignal := j.shouldDisable || j.shouldThrottle
	if j.target.IsSequential() {
		if j.outcome.State == models.Delivered && !hasSignal {
			j.nextClaim = s.limiter.reserveNextClaim(j)
		}
		if j.nextClaim != nil {
			s.sequenced <- j
			return
		}
		s.limiter.block(j.receiver) // until the outcome is recorded
	}
	if hasSignal {
		s.limiter.block(j.receiver) // until the signal is applied
		s.signals <- j
	} else {
		s.outcomes <- j
	}
}

// runRecorder records outcomes in batches until the channel is closed.
func (s *Scheduler) runRecorder(ctx context.Context) {
	flushDelay := minFlushDelay
	for first := range s.outcomes {
		if !first.target.IsSequential() && len(s.outcomes) < maxRecordRows/2 {
			time.Sleep(flushDelay)
		}
		jobs := takeBuffered(first, s.outcomes, s.recordSize.get())
		flushDelay = min(minFlushDelay+time.Duration(len(jobs))*flushDelayPerRow, maxFlushDelay)
		if deferred := s.recordOutcomes(ctx, jobs); len(deferred) > 0 {
			s.retryInBackground(ctx, func() bool {
				deferred = s.recordOutcomes(ctx, deferred)
				return len(deferred) == 0
			})
		}
	}
}

// takeBuffered returns first and the jobs that the channel has buffered, at most maxCount in all.
func takeBuffered(first *job, channel <-chan *job, maxCount int) []*job {
	jobs := []*job{first}
	for len(jobs) < maxCount && len(channel) > 0 {
		jobs = append(jobs, <-channel)
	}
	return jobs
}

// recordOutcomes returns the jobs to repeat later: those whose row is locked, or that time out even alone.
// An outcome that PostgreSQL rejects is dropped, and its delivery is claimed again when the lease expires.
func (s *Scheduler) recordOutcomes(ctx context.Context, jobs []*job) (deferred []*job) {
	splitOnError(ctx, jobs, func(jobs []*job) error {
		outcomes := listOutcomes(jobs)
		var results []queue.RecordResult
		err := s.retryWhileUnavailable(ctx, func(ctx context.Context) (err error) {
			results, err = s.Stores.Queue.RecordOutcomes(ctx, outcomes)
			return err
		})
		if models.IsTimeout(err) {
			s.recordSize.halve(len(jobs))
			s.logError("record outcomes", err, "outcomes", len(jobs), "next_batch_size", s.recordSize.get())
		}
		if err != nil {
			return err
		}
		s.recordSize.grow()
		for i, j := range jobs {
			if results[i] == queue.RowLocked {
				deferred = append(deferred, j)
				continue
			}
			s.reportOutcome(j, results[i])
			s.completeRecording(j)
		}
		return nil
	}, func(j *job, err error) {
		if models.IsTimeout(err) {
			deferred = append(deferred, j)
			return
		}
		s.logError("record an outcome", err, "delivery", j.outcome.ID)
		s.completeRecording(j)
	})
	return deferred
}

func listOutcomes(jobs []*job) []queue.Outcome {
	outcomes := make([]queue.Outcome, len(jobs))
	for i, j := range jobs {
		outcomes[i] = j.outcome
	}
	return outcomes
}

func (s *Scheduler) completeRecording(j *job) {
	s.outcomesSinceVacuum.Add(int64(max(1, len(j.outcome.MemberIDs))))
	if j.target.IsSequential() {
		s.limiter.unblock(j.receiver)
	}
}

// reportOutcome passes a recorded outcome to health, the log and Observe.
func (s *Scheduler) reportOutcome(j *job, result queue.RecordResult) {
	if j.outcome.State == queue.Released {
		return
	}
	s.logSuccess(j)
	s.logError("report an outcome", recoverPanic(func() error {
		for report := range j.listReports() {
			if result == queue.Superseded {
				report.State = models.Pending
			}
			s.health.add(report, j.shouldThrottle)
			if report.State == models.Failed {
				s.failureLog.add(report)
			}
			if s.Observe != nil {
				s.Observe(report)
			}
		}
		return nil
	}))
}
