package retention

import (
	"context"
	"time"

	"postern/models"
)

// pruneBatches removes a site's batches from before cutoff of which no member is left.
func (s *Store) pruneBatches(ctx context.Context, siteID int64, cutoff time.Time) error {
	return s.db.DeleteInBatches(ctx, "batches", `site_id = $1 AND id < $2 AND NOT EXISTS (
		SELECT FROM unnest(delivery_ids) member_id WHERE coalesce(
			(SELECT true FROM postern.finished_deliveries WHERE site_id = $1 AND id BETWEEN member_id AND member_id ORDER BY id LIMIT 1),
			(SELECT true FROM postern.queue WHERE site_id = $1 AND id = member_id)))
		ORDER BY id`, siteID, models.FirstIDAt(cutoff))
}
