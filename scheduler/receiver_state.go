package scheduler

import (
	"time"

	"postern/models/receivers"
)

const (
	// A receiver with requests in flight is unresponsive once none has completed for maxResponseGap.
	maxResponseGap = 2 * time.Second
	// concurrencyAfterTimeout is the limit from which a receiver that timed out starts again. Each
	// response raises it by one, so it doubles with every round of requests.
	concurrencyAfterTimeout = 4
)

// receiverState is what this process knows of a receiver that has had deliveries recently.
// The limiter's mutex guards it.
type receiverState struct {
	target *receivers.Target
	site   *siteState
	inUse  capacity
	// While isActive, the receiver is counted among the active ones of activePool.
	isActive   bool
	activePool poolID
	// blockCount counts the database writes that must commit before anything more is sent.
	blockCount int
	lastUsedAt time.Time

	// hasResponded is false until the first response, and again after a timeout.
	hasResponded bool
	// lastProgressAt is when a request last completed, or one started while none was in flight.
	lastProgressAt time.Time
	// reducedConcurrency replaces max_in_flight after a timeout. It is 0 otherwise.
	reducedConcurrency int

	dueState
	prefetchBuffer
	// throttledAt belongs to the goroutine that applies receiver signals.
	throttledAt time.Time
}

// siteState sums up the receivers of one site.
type siteState struct {
	inUse               [poolCount]capacity
	activeReceiverCount [poolCount]int
	receivers           map[*receiverState]struct{}
}

func (r *receiverState) selectPool(now time.Time) poolID {
	if r.hasResponded && (r.inFlightCount == 0 || now.Sub(r.lastProgressAt) < maxResponseGap) {
		return responsivePool
	}
	return unresponsivePool
}

func (r *receiverState) hasTimedOut() bool { return !r.hasResponded && r.reducedConcurrency > 0 }

// getRequestLimit returns how many deliveries the receiver may have leased, prefetched ones included.
func (r *receiverState) getRequestLimit(now time.Time) int {
	switch {
	case r.target.IsSequential():
		return 1
	case r.reducedConcurrency > 0:
		return min(r.reducedConcurrency, r.target.MaxInFlight)
	case r.canPrefetch(now):
		return 2 * r.target.MaxInFlight
	}
	return r.target.MaxInFlight
}

// recordResponsiveness takes account of a finished request. Any failure but a timeout counts as a response,
// since it holds no capacity. A timeout is ignored if other requests completed while it was pending.
func (r *receiverState) recordResponsiveness(j *job, now time.Time) {
	switch {
	case j.outcome.StartedAt.IsZero():
	case !j.timedOut:
		r.hasResponded, r.lastProgressAt = true, now
		if r.reducedConcurrency > 0 {
			r.reducedConcurrency++
		}
		if r.reducedConcurrency >= r.target.MaxInFlight {
			r.reducedConcurrency = 0
		}
	case !r.lastProgressAt.After(j.outcome.StartedAt):
		r.hasResponded, r.reducedConcurrency = false, concurrencyAfterTimeout
	}
}
