package scheduler

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"postern/models"
)

const (
	// errorLogInterval is the shortest time between two errors of one operation in the log.
	errorLogInterval = 5 * time.Second
	// Failed deliveries are logged one by one up to failureLogBurst, and then one a second. The rest are summarised.
	failureLogBurst = 50
)

// errorLogLimiter keeps an outage from filling the log, without letting one operation's errors hide another's.
type errorLogLimiter struct {
	mu       sync.Mutex
	loggedAt map[string]time.Time
}

func (l *errorLogLimiter) allow(operation string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.loggedAt[operation]) < errorLogInterval {
		return false
	}
	l.loggedAt[operation] = time.Now()
	return true
}

// logError does nothing if err is nil. Attributes are passed to slog.
func (s *Scheduler) logError(operation string, err error, attributes ...any) {
	if err == nil || !s.errorLogLimiter.allow(operation) {
		return
	}
	message := "could not " + operation
	if models.IsTimeout(err) {
		message += ": the database is reachable, but the statement timed out"
	}
	s.Log.Error(message, append(attributes, "error", err)...)
}

// logSuccess logs j's request at the debug level, if it was acknowledged.
func (s *Scheduler) logSuccess(j *job) {
	if j.outcome.State != models.Delivered || !s.Log.Enabled(context.Background(), slog.LevelDebug) {
		return
	}
	attributes := []any{
		"site", j.target.Site, "receiver", j.target.ID, "delivery", j.outcome.ID, "event", j.claim.Event,
		"status", j.outcome.Status, "duration", j.outcome.Duration,
	}
	if traceID := j.getParentTraceContext().FormatTraceID(); traceID != "" {
		attributes = append(attributes, "trace_id", traceID)
	}
	s.Log.Debug("attempt succeeded", attributes...)
}

// failureLog logs failed deliveries, and summarises them in a mass outage.
type failureLog struct {
	log     *slog.Logger
	limiter *rate.Limiter

	mu      sync.Mutex
	omitted map[models.ID]*omittedFailures
}

// omittedFailures counts one receiver's failed deliveries that have no line of their own.
type omittedFailures struct {
	count        int
	site, reason string
}

func newFailureLog(log *slog.Logger) *failureLog {
	return &failureLog{log: log, limiter: rate.NewLimiter(1, failureLogBurst), omitted: map[models.ID]*omittedFailures{}}
}

func (f *failureLog) add(r Report) {
	if f.limiter.Allow() {
		f.log.Warn("delivery failed", "site", r.Target.Site, "receiver", r.Target.ID, "delivery", r.ID, "event", r.Event, "reason", r.Error)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.omitted[r.Target.ID] == nil {
		f.omitted[r.Target.ID] = &omittedFailures{site: r.Target.Site}
	}
	f.omitted[r.Target.ID].count++
	f.omitted[r.Target.ID].reason = r.Error
}

// writeSummary logs one line for the omitted failures, naming the receiver that had the most.
func (f *failureLog) writeSummary(context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var (
		deliveryCount int
		worstID       models.ID
		worst         omittedFailures
	)
	for id, failures := range f.omitted {
		if deliveryCount += failures.count; failures.count > worst.count {
			worstID, worst = id, *failures
		}
	}
	if deliveryCount > 0 {
		f.log.Warn("more deliveries failed", "deliveries", deliveryCount, "receivers", len(f.omitted),
			slog.Group("most", "site", worst.site, "receiver", worstID, "deliveries", worst.count, "reason", worst.reason))
		clear(f.omitted)
	}
	return nil
}
