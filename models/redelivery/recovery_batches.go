package redelivery

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"postern/models"
	"postern/models/database"
)

const (
	// stepTimeout bounds how long one recovery can delay the others.
	stepTimeout = 10 * time.Second
	// stepRetryDelay is how long a recovery is skipped after a step has failed, as on a locked row.
	stepRetryDelay = 2 * time.Second
)

// AdvanceRecoveries runs one step of each receiver's oldest running recovery. It reports whether it ran any,
// and whether any made progress. An error in one step does not affect the other steps.
func (s *Store) AdvanceRecoveries(ctx context.Context) (found, progressed bool, err error) {
	type runningRecovery struct{ ID, ReceiverID models.ID }
	running, err := database.QueryJob(ctx, s.db, pgx.RowToStructByPos[runningRecovery], `
		SELECT id, receiver_id FROM (
			SELECT DISTINCT ON (receiver_id) id, receiver_id, retry_at
			FROM (SELECT id, receiver_id, created_at, retry_at FROM postern.recoveries WHERE state = 'running' ORDER BY receiver_id OFFSET 0) running
			ORDER BY receiver_id, created_at) oldest
		WHERE retry_at IS NULL OR retry_at <= now()`)
	for _, recovery := range running {
		hasChanged, stepErr := s.runStep(ctx, recovery.ID)
		if stepErr != nil {
			err = errors.Join(err, fmt.Errorf("recovery %s: %w", recovery.ID, stepErr), s.db.ExecJob(ctx,
				`UPDATE postern.recoveries SET retry_at = now() + $2::interval WHERE id = $1`, database.ToPgUUID(recovery.ID), stepRetryDelay))
			if ctx.Err() != nil {
				break
			}
		} else if hasChanged {
			progressed = true
			s.queue.Dispatcher().Wake(recovery.ReceiverID, time.Time{})
		}
	}
	return len(running) > 0, progressed, err
}

// runStep advances one recovery in one transaction, unless another process has locked it.
func (s *Store) runStep(ctx context.Context, id models.ID) (hasChanged bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	err = s.db.RunJobTransaction(ctx, func(tx *gorm.DB) error {
		var r Recovery
		err := tx.Clauses(clause.Locking{Strength: clause.LockingStrengthUpdate, Options: clause.LockingOptionsSkipLocked}).Find(&r, "id = ?", id).Error
		if err != nil || r.State != RecoveryRunning {
			return err
		}
		if hasChanged, err = r.enqueueNextBatch(tx); err != nil || !hasChanged {
			return err
		}
		return tx.Save(&r).Error
	})
	return hasChanged, err
}

// enqueueNextBatch queues the matches of the next window and updates r, unless the receiver has no capacity.
func (r *Recovery) enqueueNextBatch(tx *gorm.DB) (hasChanged bool, err error) {
	var receiver models.Receiver
	if err := tx.Unscoped().Take(&receiver, "id = ?", r.ReceiverID).Error; err != nil {
		return false, err
	}
	if err := receiver.CheckDeliverable(r.URL); err != nil {
		r.State, r.Reason = RecoveryCancelled, err.Error()
		return true, nil
	}
	capacity, err := getAvailableCapacity(tx, receiver, r.Kind, r.Done)
	if err != nil || capacity <= 0 {
		return false, err
	}
	w, err := r.readWindow(tx, receiver, capacity)
	if err != nil {
		return false, err
	}
	queuedCount, err := r.enqueueDeliveries(tx, receiver, w.matchIDs)
	r.Cursor, r.Done = w.cursor, r.Done+queuedCount
	if w.isLast {
		r.finish()
	}
	return true, err
}

// finish sets the final state of a recovery that has read all its rows.
func (r *Recovery) finish() {
	r.State = RecoveryDone
	if r.Kind == RecoverReplay && r.Done < r.Total {
		r.State = RecoveryCancelled
		r.Reason = fmt.Sprintf("%d of %d dead letters were cleared, marked or resent before this replay reached them.", r.Total-r.Done, r.Total)
	}
}

// getAvailableCapacity is how many more deliveries a receiver could be sent at once. A recovery queues no more
// than that, so a new event never waits behind a backlog of old ones.
//
// Once queuedCount is past the first round, so that the receiver is known to respond, it adds a lookahead of a quarter
// of max_in_flight, which is sent while the next step runs. A new event still starts within one round of responses.
func getAvailableCapacity(tx *gorm.DB, r models.Receiver, kind RecoveryKind, queuedCount int64) (int, error) {
	if r.IsSequential() && kind == RecoverRetry {
		return 1, nil // the delivery to retry is the one that blocks the queue
	}
	var throttle struct{ AdaptiveRate float64 }
	if err := tx.Raw(`SELECT adaptive_rate FROM postern.receiver_throttles WHERE receiver_id = ?`, r.ID).Scan(&throttle).Error; err != nil {
		return 0, err
	}
	capacity := r.MaxInFlight
	if queuedCount > int64(r.MaxInFlight) {
		capacity += r.MaxInFlight / 4
	}
	for _, rate := range []float64{r.RatePerSecond, throttle.AdaptiveRate} {
		if rate > 0 {
			capacity = min(capacity, int(math.Ceil(rate/4)))
		}
	}
	if r.Batch != nil {
		capacity = r.Batch.MaxEvents
	} else if r.Ordered {
		capacity = 1
	}
	var dueCount int
	err := tx.Raw(`
		SELECT count(*) FROM (SELECT FROM postern.queue WHERE receiver_id = ? AND due_at <= now() ORDER BY due_at DESC LIMIT ?) due`,
		r.ID, capacity).Scan(&dueCount).Error
	return capacity - dueCount, err
}

func (r Recovery) enqueueDeliveries(tx *gorm.DB, receiver models.Receiver, ids idArray) (int64, error) {
	switch {
	case len(ids) == 0:
		return 0, nil
	case r.Kind == RecoverRetry:
		return resetRetries(tx, r.SiteID, ids)
	case r.Kind == RecoverBackfill:
		return backfillEvents(tx, r, receiver.Filter, ids)
	}
	return requeue(tx, r.SiteID, ids, 0)
}
