package scheduler

import "time"

const (
	// A receiver may prefetch if it completed max_in_flight requests, and at least minPrefetchThroughput,
	// within throughputWindow.
	throughputWindow      = 100 * time.Millisecond
	minPrefetchThroughput = 32
	// maxPrefetchAge is how long after its claim a prefetched delivery may still be sent.
	maxPrefetchAge = 200 * time.Millisecond
)

// prefetchBuffer lets a fast receiver lease one round of deliveries ahead, so that sending continues during
// each claim. Any other receiver leases only what it can send at once.
type prefetchBuffer struct {
	inFlightCount int
	prefetched    []*job

	completedCount int
	windowStart    time.Time
	prefetchUntil  time.Time
}

func (r *receiverState) canPrefetch(now time.Time) bool {
	return r.target.RatePerSecond == 0 && now.Before(r.prefetchUntil)
}

// admitJobs returns the jobs that can be sent now, and buffers the rest.
func (l *limiter) admitJobs(jobs []*job) (admitted []*job) {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, j := range jobs {
		r := j.receiver
		if r.inFlightCount >= j.target.MaxInFlight {
			j.prefetchedAt = now
			r.prefetched = append(r.prefetched, j)
			continue
		}
		if r.inFlightCount++; r.inFlightCount == 1 {
			r.lastProgressAt = now
		}
		admitted = append(admitted, j)
	}
	return admitted
}

// finishJob releases a job's capacity, and returns the next prefetched job. If the receiver must be read
// again before that one is sent, it returns all prefetched jobs as stale instead.
func (l *limiter) finishJob(j *job) (next *job, stale []*job) {
	r, now := j.receiver, time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	r.recordResponsiveness(j, now)
	l.releaseLocked(j.allocation, now)
	if now.Sub(r.windowStart) > throughputWindow {
		r.completedCount, r.windowStart = 0, now
	}
	if r.completedCount++; r.completedCount == max(minPrefetchThroughput, r.target.MaxInFlight) {
		r.prefetchUntil = now.Add(2 * throughputWindow)
	}

	if len(r.prefetched) > 0 {
		next = r.prefetched[0]
		isCurrent := now.Sub(next.prefetchedAt) < maxPrefetchAge && next.target == r.target
		if isCurrent && r.inFlightCount <= r.target.MaxInFlight && r.blockCount == 0 && !l.closed {
			r.prefetched[0], r.prefetched = nil, r.prefetched[1:]
			return next, nil
		}
	}
	r.inFlightCount--
	stale, r.prefetched = r.prefetched, nil
	return nil, stale
}

// takeStaleJobs empties each buffer that is older than maxPrefetchAge, as behind requests that have begun to hang.
func (l *limiter) takeStaleJobs() (stale []*job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isIdleLocked() {
		return nil
	}
	for _, r := range l.receivers {
		if len(r.prefetched) > 0 && time.Since(r.prefetched[0].prefetchedAt) >= maxPrefetchAge {
			stale, r.prefetched = append(stale, r.prefetched...), nil
		}
	}
	return stale
}
