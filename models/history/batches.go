package history

import (
	"slices"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/contract"
)

// SentBatch is the deliveries that one request carried.
type SentBatch struct {
	ID          models.ID           `json:"id"`
	DeliveryIDs []models.DeliveryID `json:"delivery_ids" jsonschema:"Oldest first."`
	Incomplete  bool                `json:"incomplete,omitempty" jsonschema:"A member was pruned or erased, so the request's body can no longer be shown."`
	// EventNames has the name for each of DeliveryIDs, or "" if the event was pruned.
	EventNames []string `json:"-"`
}

// loadBatch returns one of a receiver's batches and its message. A batch that was pruned is Incomplete, with no members.
func loadBatch(db *gorm.DB, site models.Site, receiverID, batchID models.ID) (SentBatch, contract.Message, error) {
	var rows []struct {
		models.Event
		DeliveryID models.DeliveryID
	}
	err := db.Raw(`
		SELECT m.delivery_id, e.name, e.occurred_at, e.job_id, e.data, e.erased_at
		FROM postern.batches b CROSS JOIN unnest(b.delivery_ids) WITH ORDINALITY m (delivery_id, ordinal)
		LEFT JOIN LATERAL (
			SELECT name, occurred_at, job_id, data, erased_at FROM postern.events
			WHERE site_id = b.site_id AND id = postern.delivery_id(m.delivery_id, 0) OFFSET 0) e ON true
		WHERE b.site_id = ? AND b.id = ? ORDER BY m.ordinal`, site.ID, batchID).Scan(&rows).Error
	if err != nil || len(rows) == 0 {
		return SentBatch{Incomplete: true}, contract.Message{}, err
	}
	batch, members := SentBatch{ID: batchID}, make([]contract.Message, len(rows))
	for i, row := range rows {
		batch.DeliveryIDs, batch.EventNames = append(batch.DeliveryIDs, row.DeliveryID), append(batch.EventNames, row.Name)
		batch.Incomplete = batch.Incomplete || row.Name == "" || row.ErasedAt != nil
		members[i] = models.NewMessage(site.Slug, receiverID, row.DeliveryID, row.Name, row.OccurredAt, row.JobID, []byte(row.Data))
	}
	return batch, contract.NewBatchMessage(batchID.String(), members), nil
}

// loadBatchMessage returns the message of one of the delivery's batches, and adds that to the front of
// detail.Batches. It returns false if the batch is incomplete.
func (detail *DeliveryDetail) loadBatchMessage(db *gorm.DB, site models.Site, batchID models.ID) (contract.Message, bool, error) {
	batch, message, err := loadBatch(db, site, detail.ReceiverID, batchID)
	if len(batch.DeliveryIDs) > 0 && detail.FindBatch(&batchID) == nil {
		detail.Batches = slices.Insert(detail.Batches, 0, batch)
	}
	return message, !batch.Incomplete, err
}

// FindBatch returns nil if id is nil or not among detail.Batches.
func (detail *DeliveryDetail) FindBatch(id *models.ID) *SentBatch {
	for i := range detail.Batches {
		if id != nil && detail.Batches[i].ID == *id {
			return &detail.Batches[i]
		}
	}
	return nil
}

func isSameBatch(a, b *models.ID) bool { return a == b || a != nil && b != nil && *a == *b }
