package scheduler

import (
	"sync"
	"time"

	"postern/models"
	"postern/models/queue"
	"postern/models/receivers"
)

// receiverIdleTimeout is how long the state of an idle receiver is kept.
const receiverIdleTimeout = 2 * time.Minute

// limiter tracks which receivers have deliveries due, and how much capacity each may use.
// Methods whose names end in Locked need mu to be held.
type limiter struct {
	mu        sync.Mutex
	receivers map[models.ID]*receiverState
	sites     map[int64]*siteState
	pools     [poolCount]pool
	dueQueues
	closed bool
	// idle is signalled when the last request ends after close.
	idle sync.Cond
}

func newLimiter(maxRequests int) *limiter {
	l := &limiter{
		receivers: map[models.ID]*receiverState{}, sites: map[int64]*siteState{},
		pools: newPools(maxRequests), dueQueues: newDueQueues(),
	}
	l.idle.L = &l.mu
	return l
}

// updateTargets creates the state of each receiver, or gives it the newer settings.
func (l *limiter) updateTargets(targets []*receivers.Target) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, target := range targets {
		if l.receivers[target.ID] == nil {
			if l.sites[target.SiteID] == nil {
				l.sites[target.SiteID] = &siteState{receivers: map[*receiverState]struct{}{}}
			}
			r := &receiverState{site: l.sites[target.SiteID], lastUsedAt: time.Now()}
			l.receivers[target.ID], r.site.receivers[r] = r, struct{}{}
		}
		l.receivers[target.ID].target = target
	}
}

// evictIdleReceivers deletes the state of the receivers that were last used before the given time.
func (l *limiter) evictIdleReceivers(before time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, r := range l.receivers {
		if r.inUse.requests > 0 || r.blockCount > 0 || r.isDue || r.lastUsedAt.After(before) {
			continue
		}
		delete(l.receivers, id)
		if delete(r.site.receivers, r); len(r.site.receivers) == 0 {
			delete(l.sites, r.target.SiteID)
		}
	}
}

// getAvailableCapacityLocked returns what a receiver may take now, and from which pool. It is zero unless
// it includes a request and the bytes that the receiver's next delivery is known to need.
func (l *limiter) getAvailableCapacityLocked(r *receiverState, now time.Time) (poolID, capacity) {
	id := r.selectPool(now)
	if l.closed || r.blockCount > 0 {
		return id, capacity{}
	}
	p := &l.pools[id]
	available := p.getFairShare(r.site.inUse[id], r.inUse)
	requestLimit := min(r.getRequestLimit(now), p.getEvenShare(r.site, id))
	available.requests = min(available.requests, requestLimit-r.inUse.requests)

	isSufficient := func() bool { return available.requests > 0 && available.bytes >= max(r.requiredBytes, 1) }
	if !isSufficient() && r.inUse.requests == 0 {
		if !r.hasTimedOut() {
			id = firstRequestPool
		}
		available = l.pools[id].getMinimumShare(r.site.inUse[id])
	}
	if !isSufficient() {
		return id, capacity{}
	}
	return id, available
}

// allocation is capacity that a receiver has taken from a pool.
type allocation struct {
	receiver *receiverState
	pool     poolID
	amount   capacity
}

func (l *limiter) allocateLocked(a allocation, now time.Time) {
	a.receiver.inUse.add(a.amount)
	a.receiver.site.inUse[a.pool].add(a.amount)
	l.pools[a.pool].inUse.add(a.amount)
	l.updateActivityLocked(a.receiver, now)
}

func (l *limiter) releaseLocked(a allocation, now time.Time) {
	a.amount = a.amount.negate()
	l.allocateLocked(a, now)
	l.enqueueLocked(a.receiver, now)
	l.retryStarvedLocked(now)
	if l.closed && l.isIdleLocked() {
		l.idle.Broadcast()
	}
}

func (l *limiter) release(a allocation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.releaseLocked(a, time.Now())
}

// updateActivityLocked keeps the counts behind getEvenShare current.
func (l *limiter) updateActivityLocked(r *receiverState, now time.Time) {
	isActive, id := r.isDue && !r.isDeferred || r.inUse.requests > 0, r.selectPool(now)
	if r.isActive && (!isActive || id != r.activePool) {
		r.isActive = false
		l.pools[r.activePool].activeReceiverCount--
		if r.site.activeReceiverCount[r.activePool]--; r.site.activeReceiverCount[r.activePool] == 0 {
			l.pools[r.activePool].activeSiteCount--
		}
	}
	if isActive && !r.isActive {
		r.isActive, r.activePool = true, id
		l.pools[id].activeReceiverCount++
		if r.site.activeReceiverCount[id]++; r.site.activeReceiverCount[id] == 1 {
			l.pools[id].activeSiteCount++
		}
	}
}

// reservation is an allocation that is held while the database is asked for deliveries to use it.
type reservation struct {
	allocation
	target *receivers.Target
}

func (l *limiter) reserveLocked(a allocation, now time.Time) reservation {
	l.allocateLocked(a, now)
	a.receiver.lastUsedAt = now
	return reservation{a, a.receiver.target}
}

// createJobs converts reservations into a job for each claim, and releases the rest.
func (l *limiter) createJobs(reservations []reservation, claims []queue.Claim) []*job {
	byID := make(map[models.ID]reservation, len(reservations))
	for _, r := range reservations {
		byID[r.target.ID] = r
	}
	jobs, now := make([]*job, len(claims)), time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, claim := range claims {
		r := byID[claim.ReceiverID]
		jobs[i] = &job{claim: claim, target: r.target, allocation: allocation{r.receiver, r.pool, capacity{1, claim.CountDataBytes()}}}
		l.allocateLocked(jobs[i].allocation, now)
	}
	for _, r := range reservations {
		l.releaseLocked(r.allocation, now)
	}
	return jobs
}

// block stops sending to a receiver until the matching call of unblock.
func (l *limiter) block(r *receiverState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r.blockCount++
}

func (l *limiter) unblock(r *receiverState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r.blockCount--
	l.enqueueLocked(r, time.Now())
}

// close grants no more capacity, and returns the longest timeout among the requests in flight.
func (l *limiter) close() (maxTimeout time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for _, r := range l.receivers {
		if r.inUse.requests > 0 {
			maxTimeout = max(maxTimeout, r.target.Timeout)
		}
		if r.resumeTimer != nil {
			r.resumeTimer.Stop()
		}
	}
	return maxTimeout
}

func (l *limiter) isIdleLocked() bool {
	for _, p := range l.pools {
		if p.inUse.requests > 0 {
			return false
		}
	}
	return true
}

func (l *limiter) waitUntilIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for !l.isIdleLocked() {
		l.idle.Wait()
	}
}
