package scheduler

import (
	"time"

	"postern/models"
	"postern/models/queue"
)

// retryIntervalPerStarved times the number of starved receivers is the shortest time between two passes over
// them, which keeps those passes at about 1% of a core.
const retryIntervalPerStarved = 20 * time.Microsecond

// dueState says where a receiver's next claim starts.
type dueState struct {
	isDue bool
	// minDueAt lets a claim skip finished deliveries, which vacuum cannot remove during a long transaction.
	minDueAt time.Time
	// requiredBytes is the size of the next delivery, if it did not fit the last claim.
	requiredBytes int
	// isDeferred is set while resumeTimer runs.
	isDeferred  bool
	resumeTimer *time.Timer
	// isQueued and isStarved say that the receiver is in dueQueues.ready and dueQueues.starved.
	isQueued, isStarved bool
}

// dueQueues hold the receivers that have deliveries due. One that has reached its own limit is in none of
// them: the end of any of its requests enqueues it again.
type dueQueues struct {
	// unloaded has the minDueAt of each receiver that has no state yet.
	unloaded map[models.ID]time.Time
	// ready has a FIFO queue for responsivePool and one for unresponsivePool.
	ready [2][]*receiverState
	// starved are idle receivers whose pools were exhausted, in order of arrival.
	starved          []*receiverState
	starvedRetriedAt time.Time
	// wakeup buffers one signal: however many arrive during a claim, one more claim follows.
	wakeup chan struct{}
}

func newDueQueues() dueQueues {
	return dueQueues{unloaded: map[models.ID]time.Time{}, wakeup: make(chan struct{}, 1)}
}

func (q *dueQueues) wakeClaimLoop() {
	select {
	case q.wakeup <- struct{}{}:
	default:
	}
}

// markDue schedules a claim for each receiver.
func (l *limiter) markDue(dueReceivers ...queue.DueReceiver) {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, due := range dueReceivers {
		if r := l.receivers[due.ReceiverID]; r != nil {
			l.markDueLocked(r, due.MinDueAt, now)
		} else if minDueAt, found := l.unloaded[due.ReceiverID]; !found || due.MinDueAt.Before(minDueAt) {
			l.unloaded[due.ReceiverID] = due.MinDueAt
			l.wakeClaimLoop()
		}
	}
	l.retryStarvedLocked(now)
}

func (l *limiter) markDueLocked(r *receiverState, minDueAt, now time.Time) {
	if !r.isDue || minDueAt.Before(r.minDueAt) {
		r.minDueAt = minDueAt
	}
	r.isDue, r.isDeferred = true, false
	l.updateActivityLocked(r, now)
	l.enqueueLocked(r, now)
}

// resumeClaims schedules the next claim of the receivers that a claim did not exhaust.
func (l *limiter) resumeClaims(remainders []queue.Remainder) {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, remainder := range remainders {
		r := l.receivers[remainder.ReceiverID]
		r.requiredBytes = remainder.RequiredBytes
		// A receiver that was woken during the claim may have become claimable after that claim's snapshot.
		if remainder.Delay == 0 || r.isDue {
			l.markDueLocked(r, remainder.MinDueAt, now)
			continue
		}
		r.isDue, r.isDeferred, r.minDueAt = true, true, remainder.MinDueAt
		if r.resumeTimer == nil {
			r.resumeTimer = time.AfterFunc(remainder.Delay, func() { l.endDeferral(r) })
		} else {
			r.resumeTimer.Reset(remainder.Delay)
		}
	}
}

func (l *limiter) endDeferral(r *receiverState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.isDeferred {
		l.markDueLocked(r, r.minDueAt, time.Now())
	}
}

func (l *limiter) enqueueLocked(r *receiverState, now time.Time) {
	// Such a receiver can claim nothing now. unblock or releaseLocked enqueues it later.
	if r.blockCount > 0 || r.inUse.requests > 0 && r.target.IsSequential() {
		return
	}
	if r.isDue && !r.isDeferred && !r.isQueued && !r.isStarved {
		r.isQueued = true
		id := r.selectPool(now)
		l.ready[id] = append(l.ready[id], r)
		l.wakeClaimLoop()
	}
}

// retryStarvedLocked moves the starved receivers ahead of the other ready ones, since they have waited longest.
func (l *limiter) retryStarvedLocked(now time.Time) {
	if len(l.starved) == 0 || now.Sub(l.starvedRetriedAt) < time.Duration(len(l.starved))*retryIntervalPerStarved {
		return
	}
	starved, ready := l.starved, l.ready
	l.starved, l.ready, l.starvedRetriedAt = nil, [2][]*receiverState{}, now
	for _, r := range starved {
		r.isStarved = false
		l.enqueueLocked(r, now)
	}
	for id := range ready {
		l.ready[id] = append(l.ready[id], ready[id]...)
	}
}

// takeUnloaded removes and returns up to maxCount due receivers that have no state yet.
func (l *limiter) takeUnloaded(maxCount int) (dueReceivers []queue.DueReceiver) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, minDueAt := range l.unloaded {
		if len(dueReceivers) == maxCount {
			l.wakeClaimLoop()
			break
		}
		dueReceivers = append(dueReceivers, queue.DueReceiver{ReceiverID: id, MinDueAt: minDueAt})
		delete(l.unloaded, id)
	}
	return dueReceivers
}

// buildClaimRequests reserves the available capacity of ready receivers, for at most maxRows deliveries.
// It alternates between the two ready queues, so that neither kind of receiver waits for all of the other.
func (l *limiter) buildClaimRequests(maxRows int) (requests []queue.ClaimRequest, reservations []reservation) {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	for turn := 0; len(l.ready[0])+len(l.ready[1]) > 0; turn = 1 - turn {
		if len(requests) == maxClaimReceivers || maxRows == 0 {
			l.wakeClaimLoop()
			break
		}
		if len(l.ready[turn]) == 0 {
			continue
		}
		r := l.ready[turn][0]
		l.ready[turn], r.isQueued = l.ready[turn][1:], false

		id, available := l.getAvailableCapacityLocked(r, now)
		// A receiver that still has prefetched deliveries waits until it can claim more than that many at once.
		if available.requests <= len(r.prefetched) {
			if r.inUse.requests == 0 && r.blockCount == 0 {
				r.isStarved, l.starved = true, append(l.starved, r)
			}
			continue
		}
		available.requests = min(available.requests, maxRows)
		maxRows -= available.requests
		request, reservation := l.startClaimLocked(r, id, available, now)
		requests, reservations = append(requests, request), append(reservations, reservation)
	}
	return requests, reservations
}

// startClaimLocked returns a request for at most limit. Bytes are not reserved: the claim knows the sizes, and applies
// the limits to its running total.
func (l *limiter) startClaimLocked(r *receiverState, id poolID, limit capacity, now time.Time) (queue.ClaimRequest, reservation) {
	request := queue.ClaimRequest{
		DueReceiver: queue.DueReceiver{ReceiverID: r.target.ID, MinDueAt: r.minDueAt}, RowLimit: limit.requests, ByteLimit: limit.bytes,
	}
	r.isDue, r.requiredBytes = false, 0
	return request, l.reserveLocked(allocation{r, id, capacity{requests: limit.requests}}, now)
}
