package scheduler

import (
	"context"
	"time"

	"postern/models/queue"
)

// nextClaim is the claim that follows a sequential receiver's delivered job, with the capacity reserved for it.
type nextClaim struct {
	request     queue.ClaimRequest
	reservation reservation
}

// reserveNextClaim blocks j's receiver and returns its next claim, or nil if that must go through the claim loop.
// Only the responsive pool is used, so no starved receiver loses its turn in the other two.
func (l *limiter) reserveNextClaim(j *job) *nextClaim {
	r, now := j.receiver, time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	isClaimable := r.isDue && !r.isDeferred && r.blockCount == 0 && r.inUse.requests == 1 // that request is j
	if l.closed || !isClaimable || r.selectPool(now) != responsivePool {
		return nil
	}
	available := l.pools[responsivePool].getFairShare(r.site.inUse[responsivePool], capacity{})
	if available.requests == 0 || available.bytes < max(r.requiredBytes, 1) {
		return nil
	}
	r.blockCount++
	request, reservation := l.startClaimLocked(r, responsivePool, capacity{1, available.bytes}, now)
	return &nextClaim{request, reservation}
}

// runSequencer serves sequential receivers with one round trip and one commit for each request, where the recorder
// and the claim loop would take two. Receivers that are ready together share them. It runs until the channel is closed.
func (s *Scheduler) runSequencer(ctx context.Context) {
	for first := range s.sequenced {
		maxCount := min(maxClaimReceivers, s.claimSize.get(), s.recordSize.get())
		if s.recordAndClaim(ctx, takeBuffered(first, s.sequenced, maxCount)) {
			continue
		}
		// These have waited for a statement that failed, and their leases could expire during another.
		for len(s.sequenced) > 0 {
			s.cancelNextClaim(<-s.sequenced)
		}
	}
}

// recordAndClaim makes one attempt, and reports whether it succeeded. Whatever is not recorded goes to the recorder,
// and its receiver stays blocked until that has recorded it.
func (s *Scheduler) recordAndClaim(ctx context.Context, jobs []*job) bool {
	ctx, cancel := context.WithTimeout(ctx, s.DatabaseTimeout)
	defer cancel()
	requests, reservations := make([]queue.ClaimRequest, len(jobs)), make([]reservation, len(jobs))
	for i, j := range jobs {
		requests[i], reservations[i] = j.nextClaim.request, j.nextClaim.reservation
	}
	var (
		results    []queue.RecordResult
		claims     []queue.Claim
		remainders []queue.Remainder
	)
	if err := recoverPanic(func() (err error) {
		results, claims, remainders, err = s.Stores.Queue.RecordAndClaim(ctx, listOutcomes(jobs), requests)
		return err
	}); err != nil {
		s.logError("record outcomes together with the next claim", err)
		for _, j := range jobs {
			s.cancelNextClaim(j)
		}
		return false
	}

	// Another replica may have held the throttle row, and found the previous delivery still leased. So a claim that
	// was put off is repeated at once by the claim loop, which then observes the delay.
	for i := range remainders {
		remainders[i].Delay = 0
	}
	for i, j := range jobs {
		if results[i] == queue.RowLocked {
			remainders = append(remainders, queue.Remainder{DueReceiver: requests[i].DueReceiver})
			s.outcomes <- j
			continue
		}
		s.reportOutcome(j, results[i])
		s.completeRecording(j)
	}
	s.startClaimedJobs(ctx, reservations, claims, remainders)
	return true
}

// cancelNextClaim leaves j to the recorder, and its receiver to the claim loop.
func (s *Scheduler) cancelNextClaim(j *job) {
	next := j.nextClaim
	s.outcomes <- j
	s.limiter.markDue(next.request.DueReceiver)
	s.limiter.release(next.reservation.allocation)
}
