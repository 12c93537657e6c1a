package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/queue"
	"postern/models/receivers"
)

func addReceiver(l *limiter, siteID int64, hasResponded bool) *receiverState {
	target := &receivers.Target{Receiver: models.Receiver{ID: models.NewID(), SiteID: siteID, MaxInFlight: models.DefaultMaxInFlight}}
	l.updateTargets([]*receivers.Target{target})
	l.receivers[target.ID].hasResponded = hasResponded
	return l.receivers[target.ID]
}

// claimAll acts as the claim loop would if each receiver had an endless backlog of deliveries of dataBytes.
func claimAll(l *limiter, dataBytes int, due ...*receiverState) (jobs []*job) {
	data := make([]byte, dataBytes)
	for _, r := range due {
		l.markDue(queue.DueReceiver{ReceiverID: r.target.ID})
	}
	for {
		requests, reservations := l.buildClaimRequests(maxClaimRows)
		if len(requests) == 0 {
			return jobs
		}
		var claims []queue.Claim
		var remainders []queue.Remainder
		for _, request := range requests {
			remainder := queue.Remainder{DueReceiver: request.DueReceiver}
			for range request.RowLimit {
				if (len(claims)+1)*dataBytes > request.ByteLimit {
					remainder.RequiredBytes = dataBytes
					break
				}
				claims = append(claims, queue.Claim{ReceiverID: request.ReceiverID, Data: data})
			}
			remainders = append(remainders, remainder)
		}
		l.resumeClaims(remainders)
		jobs = append(jobs, l.admitJobs(l.createJobs(reservations, claims))...)
	}
}

func addHangingReceivers(l *limiter, count, perSite, dataBytes int, hasResponded bool) []*job {
	var hanging []*receiverState
	for i := range count {
		hanging = append(hanging, addReceiver(l, int64(i/perSite), hasResponded))
	}
	return claimAll(l, dataBytes, hanging...)
}

func finishJobs(l *limiter, timedOut bool, jobs []*job) {
	for _, j := range jobs {
		j.outcome.StartedAt, j.timedOut = time.Now(), timedOut
		l.finishJob(j)
	}
}

func assertWithinLimits(t *testing.T, l *limiter) {
	for _, p := range l.pools {
		assert.LessOrEqual(t, p.inUse.requests, p.limit.requests)
		assert.LessOrEqual(t, p.inUse.bytes, p.limit.bytes)
	}
}

func TestLimiter_HangingReceiversLeaveCapacity(t *testing.T) {
	for name, c := range map[string]struct{ count, perSite, dataBytes int }{
		"3,000 on 1,500 sites":          {3000, 2, 1000},
		"999 on the same site":          {999, 999, 1000},
		"23 on the same site, at 1 MiB": {23, 23, models.MaxDataBytes},
	} {
		for _, hadResponded := range []bool{false, true} {
			l := newLimiter(MaxRequests)
			addHangingReceivers(l, c.count, c.perSite, c.dataBytes, hadResponded)
			newcomer := addReceiver(l, 0, false)
			claimAll(l, c.dataBytes, newcomer)
			assert.Positive(t, newcomer.inFlightCount, "%s, hadResponded %v", name, hadResponded)
			assertWithinLimits(t, l)
		}
	}
}

func TestLimiter_TimedOutReceiversShareOnlyTheirOwnPool(t *testing.T) {
	l := newLimiter(MaxRequests)
	finishJobs(l, true, addHangingReceivers(l, 3000, 2, 1000, true))
	tried := map[*receiverState]bool{}
	for range 8 {
		l.starvedRetriedAt = time.Time{}
		l.markDue()
		jobs := claimAll(l, 1000)
		require.LessOrEqual(t, len(jobs), l.pools[unresponsivePool].limit.requests)
		require.Zero(t, l.pools[responsivePool].inUse.requests+l.pools[firstRequestPool].inUse.requests)
		for _, j := range jobs {
			tried[j.receiver] = true
		}
		finishJobs(l, true, jobs)
	}
	assert.Len(t, tried, 3000, "they are tried in turn")

	healthy := addReceiver(l, 0, true)
	claimAll(l, 1000, healthy)
	assert.Equal(t, models.DefaultMaxInFlight, healthy.inFlightCount)
}

func TestLimiter_ConcurrencyDoublesAfterTimeout(t *testing.T) {
	l := newLimiter(MaxRequests)
	r := addReceiver(l, 1, true)
	finishJobs(l, true, claimAll(l, 0, r))
	for _, expected := range []int{4, 8, 16, 32, 64} {
		r.prefetchBuffer = prefetchBuffer{}
		jobs := claimAll(l, 0)
		require.Len(t, jobs, expected)
		finishJobs(l, false, jobs)
	}
}

func TestLimiter_ActiveReceiversGetEvenShares(t *testing.T) {
	l := newLimiter(MaxRequests)
	lone := addReceiver(l, 2, true)
	l.markDue(queue.DueReceiver{ReceiverID: lone.target.ID})
	for range 200 {
		l.markDue(queue.DueReceiver{ReceiverID: addReceiver(l, 1, true).target.ID})
	}
	requests, reservations := l.buildClaimRequests(maxClaimRows)
	assert.Len(t, requests, 201)
	for _, request := range requests {
		assert.Equal(t, map[bool]int{true: 64, false: 7}[request.ReceiverID == lone.target.ID], request.RowLimit)
	}
	l.createJobs(reservations, nil)
	assert.Equal(t, newPools(MaxRequests), l.pools)
}

// newPrefetchingReceiver returns a receiver with max_in_flight 2, two jobs in flight and two prefetched.
func newPrefetchingReceiver(t *testing.T) (*limiter, *receiverState, []*job) {
	l := newLimiter(MaxRequests)
	r := addReceiver(l, 1, true)
	r.target.MaxInFlight = 2
	require.Equal(t, 2, r.getRequestLimit(time.Now()), "a slow receiver prefetches nothing")
	r.prefetchUntil = time.Now().Add(time.Hour)
	inFlight := claimAll(l, 0, r)
	require.Len(t, inFlight, 2)
	require.Len(t, r.prefetched, 2)
	r.prefetched[0].prefetchedAt = time.Now().Add(time.Hour)
	return l, r, inFlight
}

func TestFinishJob_StartsPrefetchedJob(t *testing.T) {
	l, r, inFlight := newPrefetchingReceiver(t)
	next, stale := l.finishJob(inFlight[0])
	assert.NotNil(t, next)
	assert.Empty(t, stale)
	assert.Equal(t, 2, r.inFlightCount)
}

func TestFinishJob_ReleasesPrefetchedJobsIfReceiverMayHaveChanged(t *testing.T) {
	for name, change := range map[string]func(*limiter, *receiverState){
		"they are too old":      func(_ *limiter, r *receiverState) { r.prefetched[0].prefetchedAt = time.Now().Add(-maxPrefetchAge) },
		"a claim saw an edit":   func(l *limiter, r *receiverState) { l.updateTargets([]*receivers.Target{new(*r.target)}) },
		"it responded with 429": func(l *limiter, r *receiverState) { l.block(r) },
		"the process will stop": func(l *limiter, _ *receiverState) { l.close() },
	} {
		l, r, inFlight := newPrefetchingReceiver(t)
		change(l, r)
		next, stale := l.finishJob(inFlight[0])
		assert.Nil(t, next, name)
		assert.Len(t, stale, 2, name)
	}
}

func TestTakeStaleJobs_EmptiesBufferBehindHangingRequests(t *testing.T) {
	l, r, _ := newPrefetchingReceiver(t)
	assert.Empty(t, l.takeStaleJobs())
	r.prefetched[0].prefetchedAt = time.Now().Add(-maxPrefetchAge)
	assert.Len(t, l.takeStaleJobs(), 2)
	assert.Empty(t, r.prefetched)
}

func TestLimiter_FirstReceiverToRespondSharesWithItsSiblings(t *testing.T) {
	for siblingCount, expected := range map[int]int{10: models.DefaultMaxInFlight, 95: 16, 999: 8} {
		l := newLimiter(MaxRequests)
		addHangingReceivers(l, siblingCount, siblingCount, 1000, false)
		first := addReceiver(l, 0, true)
		claimAll(l, 1000, first)
		assert.Equal(t, expected, first.inFlightCount, "%d siblings", siblingCount)
	}
}

func TestReserveForEvents_WideSiteLeavesReservationsForOthers(t *testing.T) {
	l := newLimiter(MaxRequests)
	var siteIDs []int64
	var datas [][]byte
	for siteID := range int64(64) {
		siteIDs, datas = append(siteIDs, siteID), append(datas, []byte("{}"))
		for range 2 {
			addReceiver(l, siteID, true).target.Enabled = true
		}
	}
	for range 200 {
		addReceiver(l, 0, true).target.Enabled = true
	}
	reservations, _ := l.reserveForEvents(siteIDs, datas)
	assert.Len(t, reservations, baseReservedReceivers+63*2)
}
