package scheduler

import (
	"cmp"
	"context"
	"slices"
	"time"

	"postern/models"
	"postern/models/queue"
	"postern/models/receivers"
)

const (
	// maxClaimReceivers and maxClaimRows bound one claim, so that it cannot delay the next for long.
	maxClaimReceivers = 256
	maxClaimRows      = 2048
	// localFailureDelay is how long a delivery waits after a failure of Postern's own.
	localFailureDelay = time.Second
)

func (s *Scheduler) runClaimLoop(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-s.limiter.wakeup:
			s.claimDeliveries(context.WithoutCancel(ctx)) // a cancelled claim may still have taken leases
		case <-ctx.Done():
		}
	}
}

// claimDeliveries leases what the due receivers have capacity for, and starts sending it.
func (s *Scheduler) claimDeliveries(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.DatabaseTimeout)
	defer cancel()
	s.loadDueReceivers(ctx)
	requests, reservations := s.limiter.buildClaimRequests(s.claimSize.get())
	if len(requests) == 0 {
		return
	}
	claims, remainders, err := s.Stores.Queue.ClaimDeliveries(ctx, requests)
	if models.IsTimeout(err) {
		s.claimSize.halve(countRequestedRows(requests))
	} else if err == nil {
		s.claimSize.grow()
	}
	if err != nil {
		s.logError("claim deliveries", err)
		for _, request := range requests {
			remainders = append(remainders, queue.Remainder{DueReceiver: request.DueReceiver, Delay: retryInterval})
		}
	}
	s.startClaimedJobs(ctx, reservations, claims, remainders)
}

// startClaimedJobs sends what a claim returned, and releases the rest of its reservations.
func (s *Scheduler) startClaimedJobs(ctx context.Context, reservations []reservation, claims []queue.Claim, remainders []queue.Remainder) {
	s.limiter.resumeClaims(remainders)
	s.startJobs(s.refreshTargets(ctx, s.limiter.createJobs(reservations, claims)))
}

func countRequestedRows(requests []queue.ClaimRequest) (rowCount int) {
	for _, request := range requests {
		rowCount += request.RowLimit
	}
	return rowCount
}

// loadDueReceivers creates the state of due receivers that have none. One that cannot be loaded keeps its
// deliveries pending, and is tried again after the next scan of the queue.
func (s *Scheduler) loadDueReceivers(ctx context.Context) {
	dueReceivers := s.limiter.takeUnloaded(maxClaimReceivers)
	if len(dueReceivers) == 0 {
		return
	}
	ids := make([]models.ID, len(dueReceivers))
	for i, due := range dueReceivers {
		ids[i] = due.ReceiverID
	}
	targets := s.loadTargets(ctx, ids)
	s.limiter.markDue(slices.DeleteFunc(dueReceivers, func(due queue.DueReceiver) bool { return targets[due.ReceiverID] == nil })...)
}

// loadTargets returns the receivers that could be loaded, and passes them to the limiter.
func (s *Scheduler) loadTargets(ctx context.Context, ids []models.ID) map[models.ID]*receivers.Target {
	byID := make(map[models.ID]*receivers.Target, len(ids))
	splitOnError(ctx, ids, func(ids []models.ID) error {
		return recoverPanic(func() error {
			targets, skipped, err := s.Stores.Receivers.ListTargets(ctx, ids)
			s.logError("use a receiver, so its deliveries stay pending", cmp.Or(skipped...))
			s.limiter.updateTargets(targets)
			for _, target := range targets {
				byID[target.ID] = target
			}
			return err
		})
	}, func(id models.ID, err error) { s.logError("load a receiver", err, "receiver", id) })
	return byID
}

// refreshTargets reloads the receivers that have changed according to the claim, and returns the jobs to
// send. It releases a job whose receiver cannot be loaded, and one that bypassed the throttle because its
// receiver was disabled during the claim and has been enabled since.
func (s *Scheduler) refreshTargets(ctx context.Context, jobs []*job) []*job {
	isOutdated := func(j *job) bool { return j.claim.Version != j.target.Version || j.claim.Enabled != j.target.Enabled }
	var ids []models.ID
	for _, j := range jobs {
		if isOutdated(j) && !slices.Contains(ids, j.target.ID) {
			ids = append(ids, j.target.ID)
		}
	}
	if len(ids) == 0 {
		return jobs
	}
	targets := s.loadTargets(ctx, ids)
	return slices.DeleteFunc(jobs, func(j *job) bool {
		if !isOutdated(j) {
			return false
		}
		switch target := targets[j.target.ID]; {
		case target == nil:
			s.releaseJobs(localFailureDelay, j)
		case target.Enabled && !j.claim.Enabled:
			s.releaseJobs(0, j)
		default:
			j.target = target
			return false
		}
		return true
	})
}

// releaseJobs returns unsent deliveries to the queue, claimable after delay. It uses no attempt.
func (s *Scheduler) releaseJobs(delay time.Duration, jobs ...*job) {
	for _, j := range jobs {
		j.release(delay)
		s.submitOutcome(j)
		s.limiter.release(j.allocation)
	}
}
