package queue

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/database"
)

// An overloaded receiver is throttled to initialAdaptiveRate or half its own rate, and the rate halves each time
// it reports overload again. Each success then adds half a request a second, so the throttle ends after about
// eight seconds of successes.
const (
	initialAdaptiveRate    = 10.0
	minAdaptiveRate        = 0.5
	rateIncreasePerSuccess = 0.5
	maxAdaptiveRate        = 300.0
)

// SyncThrottle ensures that a receiver has a throttle row exactly while it needs one.
func SyncThrottle(tx *gorm.DB, r models.Receiver) error {
	if r.IsSequential() || r.RatePerSecond > 0 {
		return tx.Exec(`INSERT INTO postern.receiver_throttles (receiver_id) VALUES (?) ON CONFLICT DO NOTHING`, r.ID).Error
	}
	return tx.Exec(`DELETE FROM postern.receiver_throttles WHERE receiver_id = ? AND adaptive_rate IS NULL`, r.ID).Error
}

// ThrottleReceiver limits a receiver's rate on every replica, and sends it nothing for retryAfter.
// halveRate applies to a receiver that is throttled already.
func (s *Store) ThrottleReceiver(ctx context.Context, receiverID models.ID, retryAfter time.Duration, halveRate bool) error {
	return s.db.ExecJob(ctx, `
		INSERT INTO postern.receiver_throttles AS t (receiver_id, adaptive_rate, next_send_at)
		SELECT id, least(nullif(rate_per_second, 0) / 2, $1), now() + make_interval(secs => $2) FROM postern.receivers WHERE id = $3
		ON CONFLICT (receiver_id) DO UPDATE
		SET adaptive_rate = greatest(coalesce(t.adaptive_rate / CASE WHEN $4 THEN 2 ELSE 1 END, excluded.adaptive_rate), $5),
		    next_send_at = greatest(t.next_send_at, excluded.next_send_at)`,
		initialAdaptiveRate, retryAfter.Seconds(), receiverID, halveRate, minAdaptiveRate)
}

// IncreaseRates raises the adaptive rates of throttled receivers by their successes. tx is a job transaction.
func IncreaseRates(tx *gorm.DB, successCounts map[models.ID]int) error {
	if len(successCounts) == 0 {
		return nil
	}
	encodedCounts, err := json.Marshal(successCounts)
	if err != nil {
		return err
	}
	var recoveredIDs []models.ID
	err = tx.Raw(`
		WITH increased AS (
			UPDATE postern.receiver_throttles
			SET adaptive_rate = nullif(least(adaptive_rate + CAST(CAST(? AS jsonb) -> CAST(receiver_id AS text) AS float8) * ?, ?), ?)
			WHERE receiver_id = ANY (?) AND adaptive_rate IS NOT NULL
			RETURNING receiver_id, adaptive_rate)
		SELECT receiver_id FROM increased WHERE adaptive_rate IS NULL`,
		string(encodedCounts), rateIncreasePerSuccess, maxAdaptiveRate, maxAdaptiveRate,
		database.IDArray[models.ID](slices.Collect(maps.Keys(successCounts)))).Scan(&recoveredIDs).Error
	if err != nil || len(recoveredIDs) == 0 {
		return err
	}
	// A receiver that is being edited keeps its throttle row: the edit may be about to need it.
	return tx.Exec(`
		DELETE FROM postern.receiver_throttles WHERE receiver_id = ANY (ARRAY(
			SELECT id FROM postern.receivers WHERE id = ANY (?) AND NOT ordered AND batch IS NULL AND rate_per_second = 0 FOR SHARE SKIP LOCKED))`,
		database.IDArray[models.ID](recoveredIDs)).Error
}

// ClearRetryAfter lets a person's resend or test go out before the receiver's Retry-After has passed.
// Its configured rate still applies.
func ClearRetryAfter(tx *gorm.DB, r models.Receiver) error {
	var sendInterval float64
	if r.RatePerSecond > 0 {
		sendInterval = 1 / r.RatePerSecond
	}
	return tx.Exec(`
		UPDATE postern.receiver_throttles SET next_send_at = least(next_send_at, now() + make_interval(secs => ?))
		WHERE receiver_id = ? AND adaptive_rate IS NOT NULL`, sendInterval, r.ID).Error
}
