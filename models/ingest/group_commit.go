package ingest

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	maxGroupEvents = 256
	maxGroupCost   = 8 * time.Millisecond
	maxWaiting     = 4096
	// A statement costs as much as a dozen events, so a second writer starts only when many requests wait.
	maxWriters            = 2
	secondWriterThreshold = 128
	// After a group of minLingerBatchSize or more, the writer waits up to lingerPerRequest for each.
	minLingerBatchSize = 8
	lingerPerRequest   = 100 * time.Microsecond
)

// groupCommitter holds the requests that wait for a writer.
type groupCommitter struct {
	mu      sync.Mutex
	waiting []*request
	writers int
	// lingerDone is closed once expectedRequests more requests have arrived.
	expectedRequests int
	lingerDone       chan struct{}
}

func (s *Store) insertBatched(r *request) error {
	r.written = make(chan error, 1)
	needsWriter, err := s.ingester.groupCommitter.enqueue(r)
	if err != nil {
		return err
	}
	if needsWriter {
		go s.runBatchWriter()
	}
	return <-r.written
}

func (s *Store) runBatchWriter() {
	committer := &s.ingester.groupCommitter
	for group := committer.takeBatch(); len(group) > 0; group = committer.takeBatch() {
		// Counted from the oldest arrival, so that in an outage every request gets its response in time.
		ctx, cancel := context.WithDeadline(context.Background(), group[0].receivedAt.Add(writeTimeout))
		dispatch, err := s.insertEvents(ctx, group, s.queue.Dispatcher().ReserveCapacity)
		cancel()
		lingerDone := committer.startLinger(len(group))
		for _, r := range group {
			r.written <- err
		}
		if lingerDone != nil {
			select {
			case <-lingerDone:
			case <-time.After(time.Duration(len(group)) * lingerPerRequest):
			}
		}
		// Dispatching last lets this group be sent while PostgreSQL stores the next.
		go dispatch()
	}
}

func (g *groupCommitter) enqueue(r *request) (needsWriter bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.waiting) >= maxWaiting {
		return false, errOverloaded
	}
	g.waiting = append(g.waiting, r)
	if g.expectedRequests--; g.expectedRequests == 0 {
		close(g.lingerDone)
	}
	if needsWriter = g.writers == 0 || g.writers < maxWriters && len(g.waiting) >= secondWriterThreshold; needsWriter {
		g.writers++
	}
	return needsWriter, nil
}

// startLinger returns a channel that is closed when as many requests have arrived as are about to get their
// response, or nil if they are not worth waiting for. Busy clients send their next request at once, and without
// the wait the first of them would get a statement to itself while all the others queue.
func (g *groupCommitter) startLinger(completedCount int) <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if completedCount < minLingerBatchSize || completedCount <= len(g.waiting) || g.writers > 1 {
		return nil
	}
	g.expectedRequests, g.lingerDone = completedCount, make(chan struct{})
	return g.lingerDone
}

// takeBatch removes the requests for one statement: the oldest up to the limits, and beyond those the oldest
// of each site that has none among them, so that no site waits behind another's queue. A writer that gets
// none must return.
func (g *groupCommitter) takeBatch() (group []*request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var (
		eventCount int
		cost       time.Duration
		siteIDs    = map[int64]bool{}
	)
	g.waiting = slices.DeleteFunc(g.waiting, func(r *request) bool {
		limitFactor := 1
		if !siteIDs[r.siteID] {
			limitFactor = 2
		}
		if eventCount >= limitFactor*maxGroupEvents || cost >= time.Duration(limitFactor)*maxGroupCost {
			return false
		}
		group, siteIDs[r.siteID] = append(group, r), true
		eventCount, cost = eventCount+len(r.events), cost+r.cost
		return true
	})
	if len(group) == 0 {
		g.writers--
	}
	return group
}
