package health

import (
	"context"
	"encoding/json"
	"time"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/queue"
)

// Delta sums up a receiver's latest outcomes. Writing one a second keeps health off the hot path.
// ApplyDeltas reads the JSON names in SQL.
type Delta struct {
	SiteID     int64     `json:"site_id"`
	ReceiverID models.ID `json:"receiver_id"`
	Succeeded  int       `json:"succeeded"`
	Failed     int       `json:"failed"`
	DurationMS float64   `json:"duration_ms"`
	LastError  string    `json:"last_error"`
	// Latency is nil if no attempt was made.
	Latency models.LatencyHistogram `json:"latency,omitempty"`
	// Failing says that the last attempt failed.
	Failing bool `json:"failing"`
	// ConsecutiveFailures and the dead letters leave out system events, which must not cause system events.
	ConsecutiveFailures int                `json:"consecutive_failures"`
	DeadLetterCount     int                `json:"dead_letter_count"`
	LastDeadLetterID    *models.DeliveryID `json:"last_dead_letter_id"`
	// DelaySeconds is how long a delta without failures was held back. It clears no failure that was stored meanwhile.
	DelaySeconds float64 `json:"delay_seconds,omitempty"`
	// Throttled says that a response reported overload.
	Throttled bool `json:"-"`
}

// AddOutcome adds the outcome of a delivery of the named event.
func (d *Delta) AddOutcome(event string, outcome queue.Outcome) {
	notifiable := !models.IsSystemEvent(event)
	if outcome.State == models.Failed && notifiable {
		d.DeadLetterCount, d.LastDeadLetterID = d.DeadLetterCount+1, new(outcome.ID)
	}
	if outcome.StartedAt.IsZero() {
		return
	}
	d.DurationMS += outcome.Duration.Seconds() * 1000
	d.AddLatency(outcome.Duration)
	if d.Failing = outcome.State != models.Delivered; !d.Failing {
		d.Succeeded, d.ConsecutiveFailures = d.Succeeded+1, 0
		return
	}
	d.Failed, d.LastError = d.Failed+1, outcome.Error
	if notifiable {
		d.ConsecutiveFailures++
	}
}

// AddLatency adds the duration of an attempt to Latency.
func (d *Delta) AddLatency(duration time.Duration) {
	if d.Latency == nil {
		d.Latency = models.LatencyHistogram{}
	}
	d.Latency.AddDuration(duration)
}

// isStillFailingSQL is true unless the delta has a success. A delayed one counts only if no failure was stored after it.
const isStillFailingSQL = `excluded.last_success_at IS NULL OR excluded.last_success_at < now() AND excluded.last_success_at < h.last_failure_at`

// ApplyDeltas updates health, the hourly counts, the traffic increments and adaptive rates, in one transaction.
func (s *Store) ApplyDeltas(ctx context.Context, deltas []*Delta) error {
	encodedDeltas, err := json.Marshal(deltas)
	if err != nil {
		return err
	}
	successCounts := map[models.ID]int{}
	for _, delta := range deltas {
		if delta.Succeeded > 0 && !delta.Throttled {
			successCounts[delta.ReceiverID] = delta.Succeeded
		}
	}
	return s.db.RunJobTransaction(ctx, func(tx *gorm.DB) error {
		// Rows are locked in one order, so that replicas do not deadlock.
		err := tx.Exec(`
			WITH deltas AS (
				SELECT site_id, receiver_id, succeeded, failed, duration_ms, last_error, failing, consecutive_failures, dead_letter_count, last_dead_letter_id, latency,
				       now() - make_interval(secs => coalesce(delay_seconds, 0)) AS observed_at
				FROM jsonb_to_recordset(?) d (site_id bigint, receiver_id uuid, succeeded bigint, failed bigint, duration_ms float8,
					last_error text, failing boolean, consecutive_failures bigint, dead_letter_count bigint, last_dead_letter_id uuid, latency jsonb, delay_seconds float8)
				ORDER BY receiver_id
			), traffic AS (
				INSERT INTO postern.traffic_increments (site_id, receiver_id, attempts, failed_attempts, duration_us, latency)
				SELECT site_id, receiver_id, succeeded + failed, failed, duration_ms * 1000, latency FROM deltas WHERE succeeded + failed > 0
			), hourly AS (
				INSERT INTO postern.hourly_attempts AS h (site_id, receiver_id, hour, succeeded, failed, duration_ms)
				SELECT site_id, receiver_id, date_trunc('hour', now(), 'UTC'), succeeded, failed, duration_ms FROM deltas
				ON CONFLICT (receiver_id, hour) DO UPDATE
				SET succeeded = h.succeeded + excluded.succeeded, failed = h.failed + excluded.failed, duration_ms = h.duration_ms + excluded.duration_ms
			)
			INSERT INTO postern.health AS h (site_id, receiver_id, last_success_at, last_failure_at, last_error, failing_since,
			                                 consecutive_failures, unnotified_dead_letter_count, last_dead_letter_id)
			SELECT site_id, receiver_id, CASE WHEN succeeded > 0 THEN observed_at END, CASE WHEN failed > 0 THEN now() END, last_error,
			       CASE WHEN failing THEN now() END, consecutive_failures, dead_letter_count, last_dead_letter_id
			FROM deltas
			ON CONFLICT (receiver_id) DO UPDATE
			SET last_success_at = greatest(excluded.last_success_at, h.last_success_at),
			    last_failure_at = coalesce(excluded.last_failure_at, h.last_failure_at),
			    last_error = coalesce(nullif(excluded.last_error, ''), h.last_error),
			    failing_since = least(excluded.failing_since, CASE WHEN `+isStillFailingSQL+` THEN h.failing_since END),
			    consecutive_failures = excluded.consecutive_failures + CASE WHEN `+isStillFailingSQL+` THEN h.consecutive_failures ELSE 0 END,
			    unnotified_dead_letter_count = h.unnotified_dead_letter_count + excluded.unnotified_dead_letter_count,
			    last_dead_letter_id = coalesce(excluded.last_dead_letter_id, h.last_dead_letter_id)`, string(encodedDeltas)).Error
		if err != nil {
			return err
		}
		return queue.IncreaseRates(tx, successCounts)
	})
}
