package scheduler

import (
	"context"
	"fmt"
	"slices"
	"time"

	"postern/models"
	"postern/models/queue"
	"postern/models/receivers"
)

const (
	maxSettledAttempts = 500
	// minUptimeToDisable lets pollers reconnect after Postern itself has been down.
	minUptimeToDisable = 10 * time.Minute
)

// settlePolledAttempts fails the fetched deliveries that were not acknowledged in time, under their retry
// policy. It also passes the acknowledged ones, from any process, to health and Observe.
func (s *Scheduler) settlePolledAttempts(ctx context.Context) error {
	for {
		attempts, err := s.Stores.Queue.TakePolledAttempts(ctx, maxSettledAttempts)
		if err != nil || len(attempts) == 0 {
			return err
		}
		if err := s.recordPolledAttempts(ctx, attempts); err != nil || len(attempts) < maxSettledAttempts {
			return err
		}
	}
}

func (s *Scheduler) recordPolledAttempts(ctx context.Context, attempts []queue.PolledAttempt) error {
	receiverIDs := make([]models.ID, len(attempts))
	for i, attempt := range attempts {
		receiverIDs[i] = attempt.ReceiverID
	}
	targets, _, err := s.Stores.Receivers.ListTargets(ctx, receiverIDs)
	if err != nil {
		return err
	}
	var (
		jobs    []*job
		settled []queue.PolledAttempt
		// jobAttempts has the attempt of each of jobs.
		jobAttempts []queue.PolledAttempt
	)
	for _, attempt := range attempts {
		index := slices.IndexFunc(targets, func(t *receivers.Target) bool { return t.ID == attempt.ReceiverID })
		if index < 0 { // the receiver cannot be used, and the lease expires
			settled = append(settled, attempt)
			continue
		}
		jobs, jobAttempts = append(jobs, newSettledJob(attempt, targets[index])), append(jobAttempts, attempt)
	}
	results, err := s.Stores.Queue.RecordOutcomes(ctx, listOutcomes(jobs))
	if err != nil {
		return err
	}
	for i, j := range jobs {
		if results[i] != queue.RowLocked {
			s.reportOutcome(j, results[i])
			settled = append(settled, jobAttempts[i])
		}
	}
	return s.Stores.Queue.DeletePolledAttempts(ctx, settled)
}

func newSettledJob(attempt queue.PolledAttempt, target *receivers.Target) *job {
	j := &job{target: target, outcome: attempt.Outcome, claim: queue.Claim{Event: attempt.Event, RoundAttemptCount: attempt.RoundAttemptCount}}
	if j.outcome.State == models.Delivered {
		return j
	}
	timeout := models.SecondsToDuration(target.TimeoutSeconds)
	j.outcome.Duration = min(timeout, time.Since(j.outcome.StartedAt))
	if err := target.CheckDeliverable(target.URL); err != nil {
		j.fail(models.CauseChanged, models.ToPublicError(err).Code, err.Error())
	} else {
		j.retry(models.CauseTransport, "not_acknowledged", fmt.Sprintf("The receiver fetched it, but did not acknowledge it within %v.", timeout), 0)
	}
	return j
}

func (s *Scheduler) disableUnpolledReceivers(ctx context.Context) error {
	if time.Since(s.startedAt) < minUptimeToDisable {
		return nil
	}
	return s.Stores.Health.DisableUnpolledReceivers(ctx)
}
