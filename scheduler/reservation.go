package scheduler

import (
	"slices"
	"time"

	"postern/models/queue"
)

// These bound the work that a reservation adds to storing events. Other receivers are claimed. The limit starts at
// baseReservedReceivers and grows with each site, so that a site with many receivers leaves some for the next.
const (
	baseReservedReceivers    = 32
	reservedReceiversPerSite = 4
	maxReservedReceivers     = 512
)

// ReserveCapacity implements queue.Dispatcher. A receiver with capacity and nothing due gets its new
// deliveries directly from the commit that stores them.
func (s *Scheduler) ReserveCapacity(siteIDs []int64, datas [][]byte) queue.Reservation {
	reservations, maxEventIndexes := s.limiter.reserveForEvents(siteIDs, datas)
	result := queue.Reservation{Lease: queue.NewLease(), MaxEventIndexes: maxEventIndexes}
	for _, r := range reservations {
		result.ReceiverIDs = append(result.ReceiverIDs, r.target.ID)
		result.Versions = append(result.Versions, int32(r.target.Version))
	}
	result.Complete = func(claims []queue.Claim) {
		jobs := s.limiter.createJobs(reservations, claims)
		for _, j := range jobs {
			j.claim.URL = j.target.URL // the delivery was stored at this version of the receiver
		}
		s.startJobs(jobs)
	}
	return result
}

// reserveForEvents reserves, for each eligible receiver of the events' sites, capacity for as many of the
// events as fit.
func (l *limiter) reserveForEvents(siteIDs []int64, datas [][]byte) (reservations []reservation, maxEventIndexes []int32) {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	for siteIndex, siteID := range slices.Compact(slices.Sorted(slices.Values(siteIDs))) {
		site := l.sites[siteID]
		if site == nil {
			continue
		}
		limit := min(baseReservedReceivers+siteIndex*reservedReceiversPerSite, maxReservedReceivers)
		for r := range site.receivers {
			if len(reservations) == limit {
				break
			}
			// A receiver that timed out waits in the queue of the starved, which a reservation would bypass.
			if r.isDue || r.hasTimedOut() || !r.target.Enabled || r.target.IsSequential() || r.target.IsPolling() || r.target.RatePerSecond > 0 {
				continue
			}
			id, available := l.getAvailableCapacityLocked(r, now)
			if amount, maxEventIndex := fitEvents(available, siteID, siteIDs, datas); maxEventIndex > 0 {
				reservations = append(reservations, l.reserveLocked(allocation{r, id, amount}, now))
				maxEventIndexes = append(maxEventIndexes, maxEventIndex)
			}
		}
	}
	return reservations, maxEventIndexes
}

// fitEvents returns the capacity for a site's first events that fit, and the 1-based index of the last of them.
func fitEvents(available capacity, siteID int64, siteIDs []int64, datas [][]byte) (amount capacity, maxEventIndex int32) {
	for i, data := range datas {
		if siteIDs[i] != siteID {
			continue
		}
		if amount.requests == available.requests || amount.bytes+len(data) > available.bytes {
			break
		}
		amount.add(capacity{1, len(data)})
		maxEventIndex = int32(i + 1)
	}
	return amount, maxEventIndex
}
