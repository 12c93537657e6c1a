package history

import (
	"context"

	"postern/models"
)

// CountReplaying counts the dead letters whose delivery is pending again, among the newest limit matches.
func (s *Store) CountReplaying(ctx context.Context, site models.Site, filter DeadLetterFilter, limit int) (count int64, err error) {
	db := s.db.WithContext(ctx)
	query, err := filter.BuildQuery(db, site.ID)
	if err != nil {
		return 0, err
	}
	err = db.Table("(?) matches", query.Select("l.delivery_id, l.replayed").Order("l.failed_at DESC, l.delivery_id DESC").Limit(limit)).
		Where("replayed AND (SELECT true FROM postern.queue WHERE site_id = ? AND id = delivery_id)", site.ID).Count(&count).Error
	return count, err
}
