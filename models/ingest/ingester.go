package ingest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"postern/models"
	"postern/models/idempotency"
	"postern/models/sitelimit"
	"postern/models/wait"
)

const (
	// A request that reaches one of these limits is stored unbatched, and so delays no other site's commit.
	largeBatchSize = 32
	wideFanOut     = 64
	maxBatchedCost = time.Millisecond
	// costPerByte is about what PostgreSQL takes to compress and write data.
	costPerByte = 8 * time.Nanosecond
	// maxWideKinds bounds the memory for an application that generates event names.
	maxWideKinds = 10_000

	writeTimeout = 5 * time.Second
	// maxAgeForRetry is just past the statement timeout of a group that did not have to wait.
	maxAgeForRetry = writeTimeout * 4 / 5
	// idempotencyLockTimeout is how long a request waits for another transaction that holds its idempotency key.
	idempotencyLockTimeout = 15 * time.Second
)

var errOverloaded = models.NewError(models.ResourceExhausted, "ingest_overloaded", "Postern has more events waiting than it can store. Try again in a moment.")

// ingester decides how each request is stored: in a group that shares one statement and one commit, or unbatched.
type ingester struct {
	groupCommitter groupCommitter
	// retries are for members of a group that failed, which must not wait behind large writes.
	largeBatches, retries *sitelimit.Semaphore

	mu sync.Mutex
	// A fan-out is expected to be wide if it was for the site's last request, or for its last event of that name.
	wideSites map[int64]bool
	wideKinds map[eventKind]bool

	rateLimiter rateLimiter
	accepted    atomic.Int64
}

type eventKind struct {
	siteID int64
	name   string
}

func newIngester() *ingester {
	return &ingester{largeBatches: newWriteSemaphore(), retries: newWriteSemaphore(), wideSites: map[int64]bool{}, wideKinds: map[eventKind]bool{}}
}

// request is one call of Emit or EmitBatch.
type request struct {
	siteID     int64
	key        string
	events     []models.NewEvent
	receivedAt time.Time
	// cost estimates the time that PostgreSQL takes to write and filter the events' data.
	cost time.Duration

	written  chan error
	receipts []models.Receipt
	repeated bool
	conflict bool
}

func (s *Store) emit(ctx context.Context, site models.Site, key string, events []models.NewEvent) ([]models.Receipt, bool, error) {
	r := &request{siteID: site.ID, key: strings.Trim(key, models.Whitespace), events: events, receivedAt: time.Now()}
	r.cost = estimateCost(site, events)
	if err := models.CheckText(idempotency.Header, r.key, models.MaxKeyLength); err != nil {
		return nil, false, err
	}
	if err := s.ingester.rateLimiter.takeTokens(site, len(events)); err != nil {
		return nil, false, err
	}
	err := s.insertRequest(ctx, r)
	if err != nil || r.conflict || r.repeated {
		s.ingester.rateLimiter.refundTokens(site, len(events))
	}
	if err != nil {
		return nil, false, err
	}
	if r.conflict {
		return nil, false, idempotency.ErrKeyReused
	}
	if r.repeated {
		return r.receipts, true, s.countOriginalDeliveries(ctx, site, r.receipts)
	}
	s.ingester.recordFanOut(r)
	return r.receipts, false, nil
}

func estimateCost(site models.Site, events []models.NewEvent) time.Duration {
	byteCount := time.Duration(dataBytes(events))
	// A filter costs something even for the smallest event, which therefore counts as 256 bytes more.
	return byteCount*costPerByte + (byteCount+256*time.Duration(len(events)))*time.Duration(site.FilterCost)/1024
}

func (s *Store) insertRequest(ctx context.Context, r *request) error {
	semaphore := s.ingester.largeBatches
	if s.ingester.canBatch(r) {
		// If PostgreSQL rejected the shared statement or it timed out, nothing was stored, and the cause may be another
		// request. A request that spent its time in the queue is not repeated: the database is slow for everyone.
		err := s.insertBatched(r)
		if models.SQLState(err) == "" || models.IsUnavailable(err) || models.IsTimeout(err) && time.Since(r.receivedAt) > maxAgeForRetry {
			return err
		}
		semaphore = s.ingester.retries
	}
	for delay := 10 * time.Millisecond; ; delay = min(2*delay, 500*time.Millisecond) {
		err := s.insertUnbatched(ctx, r, semaphore)
		if errors.Is(err, errOverloaded) && semaphore == s.ingester.retries {
			return context.DeadlineExceeded // those writes are short, so the database has stopped committing
		}
		if !models.IsLockConflict(err) {
			return err
		}
		if time.Since(r.receivedAt) > idempotencyLockTimeout || wait.Sleep(ctx, delay) != nil {
			return models.NewError(models.ResourceExhausted, "idempotency_key_locked", "A transaction that is still open holds this idempotency key. Try again.").WithField(idempotency.Header)
		}
	}
}

func (in *ingester) canBatch(r *request) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(r.events) < largeBatchSize && r.cost < maxBatchedCost && !in.wideSites[r.siteID] &&
		!slices.ContainsFunc(r.events, func(e models.NewEvent) bool { return in.wideKinds[eventKind{r.siteID, e.Name}] })
}

// recordFanOut takes account of a request that was stored.
func (in *ingester) recordFanOut(r *request) {
	in.accepted.Add(int64(len(r.events)))
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.wideKinds) > maxWideKinds {
		clear(in.wideKinds)
	}
	delete(in.wideSites, r.siteID)
	for i, receipt := range r.receipts {
		if kind := (eventKind{r.siteID, r.events[i].Name}); receipt.Deliveries >= wideFanOut {
			in.wideSites[r.siteID], in.wideKinds[kind] = true, true
		} else {
			delete(in.wideKinds, kind)
		}
	}
}
