package redelivery

import (
	"cmp"
	"context"
	"time"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
	"postern/models/history"
	"postern/models/queue"
)

// resendDelay merges two quick resends: the second finds the first still pending.
const resendDelay = 400 * time.Millisecond

// ResendDelivery starts a new round for a delivery, with a full retry budget, and marks its dead letter replayed.
func (s *Store) ResendDelivery(ctx context.Context, site models.Site, by models.Actor, id models.DeliveryID) error {
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		if err := lockEvents(tx, site.ID, []models.DeliveryID{id}); err != nil {
			return err
		}
		delivery, receiver, err := history.FindDelivery(tx, site, id)
		if err != nil {
			return err
		}
		if delivery.Erased {
			return models.ErrEventErased
		}
		if err := receiver.CheckDeliverable(delivery.URL); err != nil {
			return err
		}
		// The queue comes first: if the delivery finishes concurrently, requeue finds it.
		if _, err := resetRetries(tx, site.ID, []models.DeliveryID{id}); err != nil {
			return err
		}
		if _, err := requeue(tx, site.ID, []models.DeliveryID{id}, resendDelay); err != nil {
			return err
		}
		return cmp.Or(queue.ClearRetryAfter(tx, receiver), audit.RecordForDelivery(tx, by, receiver, "delivery.resent", delivery))
	})
}
