package redelivery

import (
	"cmp"
	"context"
	"time"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
	"postern/models/database"
	"postern/models/queue"
	"postern/models/receivers"
)

// SendTestEvent makes a test event for one receiver alone, and returns its delivery.
func (s *Store) SendTestEvent(ctx context.Context, site models.Site, by models.Actor, receiverID models.ID) (models.DeliveryID, error) {
	return s.SendExample(ctx, site, by, receiverID, models.NewEvent{Name: models.TestEvent, Data: []byte(models.TestData)})
}

// SendExample is SendTestEvent with the name and data of example, whatever the receiver subscribes to.
func (s *Store) SendExample(ctx context.Context, site models.Site, by models.Actor, receiverID models.ID, example models.NewEvent) (models.DeliveryID, error) {
	var created struct{ ID models.DeliveryID }
	err := s.db.Transaction(ctx, func(tx *gorm.DB) error {
		receiver, err := receivers.FindReceiver(tx, site, receiverID)
		if err != nil {
			return err
		}
		err = tx.Raw(`
			SELECT id FROM postern.insert_events(ARRAY[CAST(? AS bigint)], ARRAY[?], ARRAY[?], '{NULL}', '{NULL}', only_receiver_id => ?), unnest(delivery_ids) id`,
			site.ID, example.Name, string(example.Data), receiver.ID).Scan(&created).Error
		if err != nil {
			return err
		}
		if created.ID == (models.DeliveryID{}) {
			return models.NewError(models.Conflict, "test_receiver_disabled", "The receiver is disabled. Enable it to send a test event.")
		}
		var detail string
		if example.Name != models.TestEvent {
			detail = example.Name
		}
		return cmp.Or(queue.ClearRetryAfter(tx, receiver), audit.RecordForReceiver(tx, by, receiver, "receiver.tested", detail))
	})
	database.RunAfterCommit(ctx, func() { s.queue.Dispatcher().Wake(receiverID, time.Time{}) })
	return created.ID, err
}
