package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
	"postern/models/database"
)

// DisableFailingReceivers disables the receivers whose attempts have all failed for their disable_after_days.
// The period runs from the first failure to the last, so time without attempts does not count.
func (s *Store) DisableFailingReceivers(ctx context.Context) error {
	type failingReceiver struct {
		ID           models.ID
		URLID        int32
		FailingSince time.Time
		LastError    string
	}
	receivers, err := database.QueryJob(ctx, s.db, pgx.RowToStructByPos[failingReceiver], `
		SELECT r.id, r.url_id, h.failing_since, h.last_error
		FROM (SELECT receiver_id, failing_since, last_failure_at, last_error FROM postern.health
		      WHERE failing_since <= now() - interval '23 hours' AND consecutive_failures > 0 ORDER BY failing_since OFFSET 0) h,
		     LATERAL (SELECT id, url_id, disable_after_days FROM postern.receivers
		              WHERE id = h.receiver_id AND enabled AND disable_after_days > 0 AND transport = 'push' OFFSET 0) r
		WHERE h.last_failure_at >= h.failing_since + make_interval(days => r.disable_after_days)`)
	for _, r := range receivers {
		reason := fmt.Sprintf("Every attempt since %s failed. %s", r.FailingSince.UTC().Format("2 January 2006"), r.LastError)
		err = errors.Join(err, s.DisableReceiver(ctx, r.ID, models.ReceiverURL{ID: r.URLID}, reason))
	}
	return err
}

// DisableReceiver disables a receiver that still has the given URL, and emits the system event. The version
// stays as it is, so that a background job never makes an admin's edit conflict. If the receiver's row is
// locked, it returns at once with an error that models.IsLockConflict recognises.
func (s *Store) DisableReceiver(ctx context.Context, receiverID models.ID, url models.ReceiverURL, reason string) error {
	return s.db.RunJobTransaction(ctx, func(tx *gorm.DB) error {
		var disabled struct {
			SiteID              int64
			Origin, Description string
		}
		result := tx.Raw(`
			UPDATE postern.receivers SET enabled = false, disabled_reason = ?
			WHERE id = (SELECT id FROM postern.receivers WHERE id = ? AND url_id = ? AND enabled FOR NO KEY UPDATE NOWAIT)
			RETURNING site_id, description, `+originSQL+` AS origin`, reason, receiverID, url).Scan(&disabled)
		if result.Error != nil || result.RowsAffected == 0 {
			return result.Error
		}
		receiver := models.Receiver{ID: receiverID, SiteID: disabled.SiteID, Description: cmp.Or(disabled.Description, disabled.Origin)}
		if err := audit.RecordForReceiver(tx, models.Automatic, receiver, "receiver.disabled", reason, audit.Compare("enabled", true, false)); err != nil {
			return err
		}
		return emitSystemEvent(tx, disabled.SiteID, models.SystemEventDisabled, systemEventData{ReceiverID: receiverID, Origin: disabled.Origin, Reason: reason})
	})
}
