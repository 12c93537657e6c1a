package scheduler

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"postern/models"
	"postern/models/queue"
	"postern/models/receivers"
	"postern/models/sitelimit"
	"postern/models/stores"
	"postern/models/template"
)

const (
	// DefaultMaxWaitingPolls is half of the HTTP server's default limit on connections.
	DefaultMaxWaitingPolls = 1024
	// maxPollDataBytes bounds the event data of one response. Any one event or batch fits.
	maxPollDataBytes = 2 * models.MaxDataBytes
	// maxPollBodyBytes bounds the rendered bodies of one response, which a template can make larger. Any one body fits.
	maxPollBodyBytes = template.MaxOutputBytes
	// Polls and acknowledgements use at most maxPollConnections database connections, and their responses
	// maxPollMemoryBytes. One site gets half of each.
	maxPollConnections = 4
	maxPollMemoryBytes = 64 << 20
	pollPermitTimeout  = 2 * time.Second
)

var errTooManyPolls = models.NewError(models.ResourceExhausted, "too_many_polls", "Too many polls are open for this receiver or site. Try again in a moment.")

// PollerConfig holds the dependencies and settings of a Poller.
type PollerConfig struct {
	Stores *stores.Stores
	Log    *slog.Logger
	// MaxWaiting bounds the polls that wait, of which one site may have half. Zero means DefaultMaxWaitingPolls.
	MaxWaiting int
	// Observe is as in Config. It receives only failures without an attempt: a Scheduler reports the attempts.
	Observe func(Report)
	// Tracer is nil unless spans are exported.
	Tracer Tracer
}

// Poller serves the receivers that fetch their deliveries. It needs no Scheduler in its own process.
type Poller struct {
	PollerConfig
	waiting, connections, memory *sitelimit.Semaphore
	watcher                      pollWatcher
	failureLog                   *failureLog
	stopping                     chan struct{}
	stopOnce                     sync.Once
}

// NewPoller returns a Poller.
func NewPoller(config PollerConfig) *Poller {
	newSemaphore := func(limit int) *sitelimit.Semaphore { return sitelimit.New(int64(limit), int64(max(limit/2, 1))) }
	return &Poller{
		PollerConfig: config,
		waiting:      newSemaphore(cmp.Or(config.MaxWaiting, DefaultMaxWaitingPolls)),
		connections:  newSemaphore(maxPollConnections),
		memory:       newSemaphore(maxPollMemoryBytes),
		watcher:      pollWatcher{queue: config.Stores.Queue, groups: map[queue.ReceiverVersion]*waiterGroup{}},
		failureLog:   newFailureLog(config.Log),
		stopping:     make(chan struct{}),
	}
}

// StopWaiting makes every poll that waits, now or later, respond with no items. Call it at shutdown.
func (p *Poller) StopWaiting() { p.stopOnce.Do(func() { close(p.stopping) }) }

// Poll passes up to limit items to respond, as soon as there is one, or none after maxWait.
// It holds no database connection while it waits.
func (p *Poller) Poll(ctx context.Context, target *receivers.Target, limit int, maxWait time.Duration, respond func([]models.PolledItem) error) error {
	deadline := time.Now().Add(maxWait)
	if err := p.useConnection(ctx, target, func(ctx context.Context) error { return p.Stores.Queue.RecordPoll(ctx, target.ID) }); err != nil {
		return err
	}
	for {
		if err := target.CheckPollable(); err != nil {
			return err
		}
		result, err := p.fetchAndRespond(ctx, target, limit, respond)
		switch {
		case err != nil || len(result.items) > 0:
			return err
		case result.isTargetOutdated:
		case result.hasFailedDeliveries: // more may wait behind them
			continue
		default:
			isWoken, err := p.waitForDeliveries(ctx, target, deadline)
			if err != nil {
				return err
			} else if !isWoken {
				return respond([]models.PolledItem{})
			}
		}
		if target, err = p.reloadTarget(ctx, target); err != nil {
			return err
		}
	}
}

// Acknowledge delivers those of ids that target has fetched and that have not timed out. It ignores the rest.
func (p *Poller) Acknowledge(ctx context.Context, target *receivers.Target, ids []models.DeliveryID) error {
	return p.useConnection(ctx, target, func(ctx context.Context) error {
		return p.Stores.Queue.AcknowledgePolledAttempts(ctx, target.ID, ids)
	})
}

// useConnection runs work, which ctx does not cancel: a cancelled claim may still have taken leases.
func (p *Poller) useConnection(ctx context.Context, target *receivers.Target, work func(context.Context) error) error {
	permit, err := p.connections.Acquire(ctx, target.SiteID, 1, pollPermitTimeout)
	if err != nil {
		return errTooManyPolls
	}
	defer permit.Release()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), defaultDatabaseTimeout)
	defer cancel()
	if err := work(ctx); !models.IsLockConflict(err) {
		return err
	}
	return models.NewError(models.ResourceExhausted, "poll_lock_conflict", "Another request is updating these deliveries. Try again in a moment.")
}

// reloadTarget fails if the token that opened previous no longer would.
func (p *Poller) reloadTarget(ctx context.Context, previous *receivers.Target) (*receivers.Target, error) {
	ctx, cancel := context.WithTimeout(ctx, defaultDatabaseTimeout)
	defer cancel()
	target, err := p.Stores.Receivers.GetTarget(ctx, models.Site{ID: previous.SiteID, Slug: previous.Site}, previous.ID)
	if models.IsKind(err, models.NotFound) || err == nil && !bytes.Equal(target.PollTokenHash, previous.PollTokenHash) {
		return nil, receivers.ErrInvalidPollToken
	}
	return target, err
}

// waitForDeliveries returns false at deadline, at shutdown, or when the client has gone.
func (p *Poller) waitForDeliveries(ctx context.Context, target *receivers.Target, deadline time.Time) (isWoken bool, err error) {
	if !time.Now().Before(deadline) {
		return false, nil
	}
	permit, err := p.waiting.Acquire(ctx, target.SiteID, 1, 0)
	if err != nil {
		return false, errTooManyPolls
	}
	defer permit.Release()
	receiver := queue.ReceiverVersion{ID: target.ID, Version: target.Version}
	group, isAdded := p.watcher.addWaiter(receiver)
	if !isAdded {
		return false, errTooManyPolls
	}
	defer p.watcher.removeWaiter(receiver, group)
	select {
	case <-group.woken:
		return true, nil
	case <-time.After(time.Until(deadline)):
	case <-p.stopping:
	case <-ctx.Done():
	}
	return false, nil
}
