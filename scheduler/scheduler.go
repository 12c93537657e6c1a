// Package scheduler sends what is due: it claims deliveries, sends them and records the outcomes.
package scheduler

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"postern/models"
	"postern/models/queue"
	"postern/models/receivers"
	"postern/models/stores"
	"postern/models/wait"
	"postern/scheduler/egress"
	"postern/scheduler/oauth"
)

// DefaultRetention is how long the history is kept.
const DefaultRetention = 30 * 24 * time.Hour

const defaultDatabaseTimeout = 8 * time.Second

// Config holds the dependencies and settings of a Scheduler.
type Config struct {
	Stores *stores.Stores
	Client *egress.Client
	Log    *slog.Logger
	// Retention is how long the history is kept. Zero keeps it for ever.
	Retention time.Duration
	// MaxRequests bounds the requests in flight. Zero means the constant of that name.
	MaxRequests int
	// DatabaseTimeout bounds each call on the hot path, so that a lost connection cannot block it. PostgreSQL
	// cancels a statement after three quarters of it. Zero means 8 seconds.
	DatabaseTimeout time.Duration
	// Listen makes the scheduler poll as soon as a queue.Notifier in another process tells it to.
	Listen bool
	// Observe, if set, receives each outcome once it is recorded. It must not block.
	Observe func(Report)
	// Tracer is nil unless spans are exported.
	Tracer Tracer
}

// Report is a recorded outcome.
type Report struct {
	queue.Outcome
	Target *receivers.Target
	Event  string
}

// Scheduler is the sending half of a Postern process. A job passes from the claim loop to a worker, then to
// the signal handler if its response concerns the whole receiver, and finally to the recorder. The sequencer
// replaces both the recorder and the claim loop for an ordered or batching receiver whose requests succeed.
type Scheduler struct {
	Config
	limiter               *limiter
	tokens                *oauth.Cache
	signals, outcomes     chan *job
	sequenced             chan *job
	notifications         chan struct{}
	claimSize, recordSize batchSize
	backgroundRetries     sync.WaitGroup
	// pollMu serialises pollDueReceivers, and guards pollCursor.
	pollMu     sync.Mutex
	pollCursor queue.PollCursor
	// outcomesSinceVacuum counts the outcomes that have left dead rows in the queue.
	outcomesSinceVacuum atomic.Int64
	health              *healthBuffer
	startedAt           time.Time
	failureLog          *failureLog
	errorLogLimiter     errorLogLimiter
}

// New returns a scheduler, and registers it as the dispatcher of config.Stores.
func New(config Config) *Scheduler {
	config.DatabaseTimeout = cmp.Or(config.DatabaseTimeout, defaultDatabaseTimeout)
	s := &Scheduler{
		Config:          config,
		limiter:         newLimiter(cmp.Or(config.MaxRequests, MaxRequests)),
		tokens:          oauth.NewCache(config.Client),
		signals:         make(chan *job, maxUnrecorded),
		outcomes:        make(chan *job, maxUnrecorded),
		sequenced:       make(chan *job, maxUnrecorded),
		notifications:   make(chan struct{}, 1),
		claimSize:       batchSize{limit: maxClaimRows},
		recordSize:      batchSize{limit: maxRecordRows},
		health:          newHealthBuffer(),
		startedAt:       time.Now(),
		failureLog:      newFailureLog(config.Log),
		errorLogLimiter: errorLogLimiter{loggedAt: map[string]time.Time{}},
	}
	config.Stores.Queue.SetDispatcher(s)
	return s
}

// Run sends until ctx ends. It then finishes the requests in flight, and records them, before it returns.
func (s *Scheduler) Run(ctx context.Context) error {
	periodicJobs, err := s.startPeriodicJobs(ctx)
	if err != nil {
		return err
	}
	recordCtx, stopRecording := context.WithCancel(context.WithoutCancel(ctx))
	defer stopRecording()
	var recorders sync.WaitGroup
	recorders.Go(func() { s.runRecorder(recordCtx) })
	recorders.Go(func() { s.runSequencer(recordCtx) })
	recorders.Go(func() {
		defer close(s.outcomes)
		s.runSignalHandler(recordCtx)
	})

	// With the database unavailable, workers and the claim loop could wait for the recorder for ever. Their
	// leases expire instead.
	context.AfterFunc(ctx, func() {
		defer stopRecording()
		_ = wait.Sleep(recordCtx, s.limiter.close()+s.DatabaseTimeout)
	})

	var listeners sync.WaitGroup
	if s.Listen {
		listeners.Go(func() { s.runListener(ctx) })
		listeners.Go(func() { s.runNotifiedPolls(ctx) })
	}
	s.runClaimLoop(ctx)

	s.limiter.close()
	err = periodicJobs.Shutdown()
	listeners.Wait()
	s.limiter.waitUntilIdle() // includes the sequencer, whose jobs each hold a reservation
	close(s.sequenced)
	defer time.AfterFunc(s.DatabaseTimeout, stopRecording).Stop()
	close(s.signals)
	recorders.Wait()
	s.backgroundRetries.Wait()
	s.logError("write health", s.flushAllHealth(recordCtx))
	return cmp.Or(err, s.failureLog.writeSummary(recordCtx))
}

// Wake implements queue.Dispatcher.
func (s *Scheduler) Wake(receiverID models.ID, minDueAt time.Time) {
	s.limiter.markDue(queue.DueReceiver{ReceiverID: receiverID, MinDueAt: minDueAt})
}
