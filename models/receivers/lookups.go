package receivers

import (
	"context"

	"postern/models"
	"postern/models/database"
)

// GetReceiversOfDeliveries finds the receivers of some deliveries, deleted ones included.
func (s *Store) GetReceiversOfDeliveries(ctx context.Context, site models.Site, deliveries []models.Delivery) (map[models.ID]models.Receiver, error) {
	ids := make(database.IDArray[models.ID], len(deliveries))
	for i, delivery := range deliveries {
		ids[i] = delivery.ReceiverID
	}
	var receivers []models.Receiver
	err := s.db.WithContext(ctx).Unscoped().Omit("encrypted_credentials").Find(&receivers, "site_id = ? AND id = ANY (?)", site.ID, ids).Error
	if err == nil {
		err = database.LoadReceiverURLs(s.db.WithContext(ctx), receivers)
	}
	byID := make(map[models.ID]models.Receiver, len(receivers))
	for _, receiver := range receivers {
		byID[receiver.ID] = receiver
	}
	return byID, err
}
