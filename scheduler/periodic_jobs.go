package scheduler

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/jonboulle/clockwork"

	"postern/models/queue"
	"postern/models/wait"
)

// vacuumThreshold is how many recorded outcomes make a vacuum of the queue worth its cost.
const vacuumThreshold = 20_000

// periodicJob is a task that gocron runs on every replica. Runs of one job never overlap within a process.
type periodicJob struct {
	// name completes "could not ..." in the log.
	name     string
	interval time.Duration
	// timeout ends a run whose connection was lost silently.
	timeout time.Duration
	// After a run, the job pauses for cooldownFactor times the shortest of its last cooldownRunCount durations, and at
	// most maxCooldownIntervals intervals. This keeps a job that has become slow, as during a long transaction, from
	// saturating the database. A run that merely waited, as for a new connection, causes no pause.
	cooldownFactor time.Duration
	run            func(context.Context) error
}

const (
	cooldownRunCount     = 3
	maxCooldownIntervals = 30
)

const pollInterval = 125 * time.Millisecond

func (s *Scheduler) newPollJob() periodicJob {
	return periodicJob{name: "poll the queue", interval: pollInterval, timeout: s.DatabaseTimeout, run: s.pollDueReceivers}
}

func (s *Scheduler) listPeriodicJobs() []periodicJob {
	return []periodicJob{
		s.newPollJob(),
		{name: "scan the queue", interval: time.Second, timeout: time.Minute, cooldownFactor: 100, run: s.scanDueReceivers},
		{name: "write health", interval: time.Second, timeout: s.DatabaseTimeout, run: s.flushHealth},
		{name: "aggregate usage", interval: time.Second, timeout: 10 * time.Minute, cooldownFactor: 50, run: s.Stores.Usage.AggregateIncrements},
		{name: "aggregate traffic", interval: 2 * time.Second, timeout: 10 * time.Minute, cooldownFactor: 50, run: s.Stores.Overview.AggregateTraffic},
		{name: "sample the backlog", interval: 10 * time.Second, timeout: time.Minute, cooldownFactor: 200, run: s.Stores.Overview.SampleBacklog},
		{name: "advance recoveries", interval: time.Second, timeout: 10 * time.Minute, run: s.advanceRecoveries},
		{name: "advance erasures", interval: time.Second, timeout: time.Hour, run: s.Stores.Erasure.AdvanceErasures},
		{name: "emit system events", interval: 3 * time.Second, timeout: time.Minute, cooldownFactor: 10, run: s.Stores.Health.EmitSystemEvents},
		{name: "disable failing receivers", interval: 10 * time.Second, timeout: time.Minute, cooldownFactor: 200, run: s.Stores.Health.DisableFailingReceivers},
		{name: "find event names that the catalog lacks", interval: 3 * time.Second, timeout: time.Minute, cooldownFactor: 200, run: s.Stores.Catalog.ScanEmittedNames},
		{name: "settle polled attempts", interval: time.Second, timeout: time.Minute, run: s.settlePolledAttempts},
		{name: "disable unpolled receivers", interval: time.Minute, timeout: time.Minute, cooldownFactor: 200, run: s.disableUnpolledReceivers},
		{name: "vacuum the queue", interval: 2 * time.Second, timeout: 10 * time.Minute, cooldownFactor: 30, run: s.vacuumQueue},
		{name: "release stale prefetched deliveries", interval: 2 * time.Second, timeout: s.DatabaseTimeout, run: s.releaseStaleJobs},
		{name: "evict idle receivers", interval: time.Minute, timeout: s.DatabaseTimeout, run: s.evictIdleReceivers},
		{name: "summarise failed deliveries", interval: 10 * time.Second, timeout: s.DatabaseTimeout, run: s.failureLog.writeSummary},
		{name: "prune the history", interval: time.Minute, timeout: time.Hour, cooldownFactor: 10, run: s.pruneHistory},
	}
}

// monotonicClock never steps. On the wall clock, setting the time back would suspend the jobs for as long.
type monotonicClock struct {
	clockwork.Clock
	startedAt time.Time
}

func (c monotonicClock) Now() time.Time { return c.startedAt.Add(time.Since(c.startedAt)) }

func (s *Scheduler) startPeriodicJobs(ctx context.Context) (gocron.Scheduler, error) {
	cron, err := gocron.NewScheduler(gocron.WithStopTimeout(2*s.DatabaseTimeout), gocron.WithClock(monotonicClock{clockwork.NewRealClock(), time.Now()}))
	if err != nil {
		return nil, err
	}
	for _, j := range s.listPeriodicJobs() {
		_, err := cron.NewJob(gocron.DurationJob(j.interval), gocron.NewTask(s.newTask(ctx, j)),
			gocron.WithName(j.name), gocron.WithSingletonMode(gocron.LimitModeReschedule), gocron.WithStartAt(gocron.WithStartImmediately()))
		if err != nil {
			return nil, err
		}
	}
	cron.Start()
	return cron, nil
}

func (s *Scheduler) newTask(ctx context.Context, j periodicJob) func() {
	var cooldownEnd time.Time
	durations := make([]time.Duration, cooldownRunCount)
	return func() {
		startedAt := time.Now()
		if startedAt.Before(cooldownEnd) {
			return
		}
		runCtx, cancel := context.WithTimeout(ctx, j.timeout)
		defer cancel()
		if err := recoverPanic(func() error { return j.run(runCtx) }); err == nil {
			durations = append(durations[1:], time.Since(startedAt))
			cooldownEnd = time.Now().Add(min(j.cooldownFactor*slices.Min(durations), maxCooldownIntervals*j.interval))
		} else if ctx.Err() == nil {
			s.logError(j.name, err)
		}
	}
}

// pollDueReceivers finds the deliveries that this process was not told of: retries, resends, and events
// from postern.emit or another replica. The first poll, and the first after an error, has no cursor to
// continue from, so a scan follows it.
func (s *Scheduler) pollDueReceivers(ctx context.Context) error {
	s.pollMu.Lock()
	defer s.pollMu.Unlock()
	previous := s.pollCursor
	s.pollCursor = queue.PollCursor{}
	dueReceivers, next, err := s.Stores.Queue.PollDueReceivers(ctx, previous)
	if err != nil {
		return err
	}
	s.pollCursor = next
	if previous.IsZero() {
		return s.scanDueReceivers(ctx)
	}
	s.limiter.markDue(dueReceivers...)
	return nil
}

// scanDueReceivers finds what changes no row of the queue: an expired lease, a resumed receiver, and the
// backlog of a replica that has stopped.
func (s *Scheduler) scanDueReceivers(ctx context.Context) error {
	dueReceivers, err := s.Stores.Queue.ListDueReceivers(ctx)
	s.limiter.markDue(dueReceivers...)
	return err
}

func (s *Scheduler) advanceRecoveries(ctx context.Context) error {
	const minDelay, maxDelay = 2 * time.Millisecond, 200 * time.Millisecond
	for delay := minDelay; ; {
		found, progressed, err := s.Stores.Redelivery.AdvanceRecoveries(ctx)
		if !found || ctx.Err() != nil {
			return err
		}
		s.logError("advance a recovery", err)
		// Slow growth finds free capacity within a fifth of the time that the receiver took to free it.
		if delay = min(delay*5/4, maxDelay); progressed {
			delay = minDelay
		}
		if wait.Sleep(ctx, delay) != nil {
			return nil
		}
	}
}

func (s *Scheduler) vacuumQueue(ctx context.Context) error {
	if s.outcomesSinceVacuum.Load() < vacuumThreshold {
		return nil
	}
	s.outcomesSinceVacuum.Store(0)
	return s.Stores.Queue.Vacuum(ctx)
}

func (s *Scheduler) releaseStaleJobs(context.Context) error {
	s.releaseJobs(0, s.limiter.takeStaleJobs()...)
	return nil
}

func (s *Scheduler) evictIdleReceivers(context.Context) error {
	s.limiter.evictIdleReceivers(time.Now().Add(-receiverIdleTimeout))
	s.tokens.EvictExpired()
	return nil
}

func (s *Scheduler) pruneHistory(ctx context.Context) error {
	eventCount, err := s.Stores.Retention.Prune(ctx, s.Retention)
	if eventCount > 0 {
		s.Log.Info("history pruned", "events", eventCount)
	}
	return errors.Join(err, s.Stores.Auth.PruneExpired(ctx), s.Stores.Idempotency.PruneExpired(ctx))
}
