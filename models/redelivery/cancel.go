package redelivery

import (
	"context"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
	"postern/models/history"
)

// CancelDelivery fails a pending delivery. It can be resent like any other.
func (s *Store) CancelDelivery(ctx context.Context, site models.Site, by models.Actor, id models.DeliveryID) error {
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		// It acquires the lease and records a Failed outcome, as the scheduler does.
		cancelled := tx.Exec(`
			UPDATE postern.queue SET lease = 0, resent = false
			WHERE site_id = ? AND id = ? AND (lease IS NULL OR locked_until <= now())`, site.ID, id)
		if cancelled.Error != nil {
			return cancelled.Error
		}
		delivery, receiver, err := history.FindDelivery(tx, site, id)
		switch {
		case err != nil:
			return err
		case delivery.State != models.Pending:
			return models.NewError(models.Conflict, "delivery_not_pending", "Only a pending delivery can be cancelled, and this one has already been delivered or has failed.")
		case cancelled.RowsAffected == 0:
			return models.NewError(models.Conflict, "delivery_in_flight", "This delivery is being sent right now. If the attempt fails, cancel it then.")
		}
		err = tx.Exec(`
			SELECT postern.record_outcomes(ARRAY[site_id], ARRAY[id], ARRAY[lease], ARRAY[?], causes => ARRAY[CASE WHEN filter_failed THEN ? ELSE ? END],
			                               errors => ARRAY[?], error_codes => '{cancelled}')
			FROM postern.queue WHERE site_id = ? AND id = ?`, models.Failed, models.CauseFilterError, models.CauseCancelled, "Cancelled by "+string(by)+".", site.ID, id).Error
		if err != nil {
			return err
		}
		return audit.RecordForDelivery(tx, by, receiver, "delivery.cancelled", delivery)
	})
}
