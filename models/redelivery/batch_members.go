package redelivery

import (
	"gorm.io/gorm"

	"postern/models"
)

// addBatchMembers returns ids and the pending deliveries that are in a batch with one of them, sorted.
// A batch is retried as a whole, so its members share a new round.
func addBatchMembers(tx *gorm.DB, siteID int64, ids idArray) (idArray, error) {
	var allIDs []models.DeliveryID
	err := tx.Raw(`
		SELECT unnest(CAST(@IDs AS uuid[])) AS id
		UNION
		SELECT member.id FROM (
			SELECT DISTINCT q.batch_id FROM unnest(CAST(@IDs AS uuid[])) requested (id), LATERAL (
				SELECT batch_id FROM postern.queue WHERE site_id = @SiteID AND id = requested.id OFFSET 0) q) found,
			LATERAL (SELECT delivery_ids FROM postern.batches WHERE site_id = @SiteID AND id = found.batch_id OFFSET 0) b,
			unnest(b.delivery_ids) member_id,
			LATERAL (SELECT id FROM postern.queue WHERE site_id = @SiteID AND id = member_id AND batch_id = found.batch_id OFFSET 0) member
		ORDER BY id`,
		struct {
			IDs    idArray
			SiteID int64
		}{ids, siteID}).Scan(&allIDs).Error
	return allIDs, err
}
