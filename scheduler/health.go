package scheduler

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"postern/models"
	"postern/models/health"
)

// A delta costs PostgreSQL about as much as a delivery. So when thousands of receivers are active, a flush writes only
// the oldest maxRoutineDeltas of those that change no receiver's state, and any that has waited for maxHealthDelay.
const (
	maxRoutineDeltas = 500
	maxHealthDelay   = 20 * time.Second
)

// healthBuffer sums up outcomes in memory, which keeps the health table off the hot path.
type healthBuffer struct {
	mu     sync.Mutex
	deltas map[models.ID]*bufferedDelta
	// lastFailureAt has the receivers that failed within failureMemory. Their successes are not delayed.
	lastFailureAt map[models.ID]time.Time
	// unwritten are the deltas that flushHealth has taken and not yet stored. Only it uses them.
	unwritten map[models.ID]*health.Delta
}

// failureMemory covers the first retries of a delivery, and the return of a throttled receiver to its full rate.
const failureMemory = 10 * time.Minute

type bufferedDelta struct {
	health.Delta
	createdAt time.Time
	// skippedAt is when the first flush after the last outcome left the delta in the buffer, or zero.
	skippedAt time.Time
}

func newHealthBuffer() *healthBuffer {
	return &healthBuffer{deltas: map[models.ID]*bufferedDelta{}, lastFailureAt: map[models.ID]time.Time{}, unwritten: map[models.ID]*health.Delta{}}
}

func (b *healthBuffer) add(report Report, throttled bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	id := report.Target.ID
	delta := b.deltas[id]
	if delta == nil {
		delta = &bufferedDelta{Delta: health.Delta{SiteID: report.Target.SiteID, ReceiverID: id}, createdAt: time.Now()}
		b.deltas[id] = delta
	}
	delta.AddOutcome(report.Event, report.Outcome)
	delta.Throttled, delta.skippedAt = delta.Throttled || throttled, time.Time{}
	if throttled || report.State != models.Delivered {
		b.lastFailureAt[id] = time.Now()
	}
}

// takeDeltas returns the deltas to store, at most one for each receiver. Those that it may delay count against routineLimit.
func (b *healthBuffer) takeDeltas(routineLimit int) []*health.Delta {
	now := time.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.lastFailureAt, func(_ models.ID, at time.Time) bool { return now.Sub(at) > failureMemory })
	for _, delta := range slices.SortedFunc(maps.Values(b.deltas), func(x, y *bufferedDelta) int { return x.createdAt.Compare(y.createdAt) }) {
		if b.unwritten[delta.ReceiverID] != nil {
			continue
		}
		if _, hasFailed := b.lastFailureAt[delta.ReceiverID]; !hasFailed {
			if routineLimit--; routineLimit < 0 && now.Sub(delta.createdAt) < maxHealthDelay {
				delta.skippedAt = cmp.Or(delta.skippedAt, now)
				continue
			}
		}
		delta.DelaySeconds = now.Sub(cmp.Or(delta.skippedAt, now)).Seconds()
		b.unwritten[delta.ReceiverID] = &delta.Delta
		delete(b.deltas, delta.ReceiverID)
	}
	return slices.Collect(maps.Values(b.unwritten))
}

func (s *Scheduler) flushHealth(ctx context.Context) error {
	return s.writeDeltas(ctx, s.health.takeDeltas(maxRoutineDeltas))
}

func (s *Scheduler) flushAllHealth(ctx context.Context) error {
	return s.writeDeltas(ctx, s.health.takeDeltas(math.MaxInt))
}

// writeDeltas stores deltas. One whose row is locked is kept for the next flush, and delays no other.
func (s *Scheduler) writeDeltas(ctx context.Context, deltas []*health.Delta) (lastErr error) {
	if len(deltas) == 0 {
		return nil
	}
	// Stopping does not cancel the write, which would leave it unknown whether the deltas were counted.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.DatabaseTimeout)
	defer cancel()
	splitOnError(ctx, deltas, func(deltas []*health.Delta) error {
		if err := s.Stores.Health.ApplyDeltas(ctx, deltas); err != nil {
			return err
		}
		for _, delta := range deltas {
			delete(s.health.unwritten, delta.ReceiverID)
		}
		return nil
	}, func(delta *health.Delta, err error) {
		if lastErr = err; !models.IsUnavailable(err) && !models.IsTimeout(err) && !models.IsLockConflict(err) {
			delete(s.health.unwritten, delta.ReceiverID)
		}
	})
	return lastErr
}
