package ingest

import (
	"context"
	"time"

	"postern/models/queue"
	"postern/models/sitelimit"
)

// No site gets every permit, since one write can take minutes.
const (
	maxUnbatchedWrites        = 4
	maxUnbatchedWritesPerSite = maxUnbatchedWrites - 1
)

func newWriteSemaphore() *sitelimit.Semaphore {
	return sitelimit.New(maxUnbatchedWrites, maxUnbatchedWritesPerSite)
}

// insertUnbatched stores one request in a statement of its own.
func (s *Store) insertUnbatched(ctx context.Context, r *request, semaphore *sitelimit.Semaphore) error {
	permit, err := semaphore.Acquire(ctx, r.siteID, 1, writeTimeout)
	if err != nil {
		return errOverloaded
	}
	defer permit.Release()
	maxDuration, err := s.estimateMaxDuration(ctx, r)
	if err != nil {
		return err
	}
	dispatcher := s.queue.Dispatcher()
	if maxDuration > time.Second || len(r.events) >= largeBatchSize {
		dispatcher = queue.NoopDispatcher{} // a lease could expire before so long a write commits
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout+maxDuration)
	defer cancel()
	dispatch, err := s.insertEvents(ctx, []*request{r}, dispatcher.ReserveCapacity)
	dispatch()
	return err
}

// estimateMaxDuration returns how long a busy database may take to store the request. The largest request
// needs minutes, and no other should wait that long to learn that the database does not respond.
func (s *Store) estimateMaxDuration(ctx context.Context, r *request) (time.Duration, error) {
	const maxPerDelivery, maxPerByte, slowdownFactor = 300 * time.Microsecond, 600 * time.Nanosecond, 8
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	var receiverCount int
	err := s.db.QueryJobRow(ctx, `SELECT count(*) FROM postern.receivers WHERE site_id = $1 AND enabled`, r.siteID).Scan(&receiverCount)
	return time.Duration(receiverCount*len(r.events))*maxPerDelivery + time.Duration(dataBytes(r.events))*maxPerByte + slowdownFactor*r.cost, err
}
