package retention

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"gorm.io/gorm"

	"postern/models"
	"postern/models/database"
)

// batchSize is how many events, or other rows, one transaction removes.
const batchSize = 1000

// Prune removes the history of events accepted longer ago than retention, and returns how many events. It
// keeps an event while a delivery is pending, a dead letter is open or an attempt is recent. A retention
// of zero keeps every event. An error in one site does not stop the others.
func (s *Store) Prune(ctx context.Context, retention time.Duration) (eventCount int64, err error) {
	var cutoff time.Time
	if retention > 0 {
		if err := s.db.Pool.QueryRow(ctx, `SELECT now() - make_interval(secs => $1)`, retention.Seconds()).Scan(&cutoff); err != nil {
			return 0, err
		}
	}
	siteIDs, err := database.QueryJob(ctx, s.db, pgx.RowTo[int64], `
		SELECT id FROM postern.sites s WHERE (SELECT id FROM postern.events WHERE site_id = s.id ORDER BY id LIMIT 1) < $1`,
		models.FirstIDAt(cutoff))
	for _, siteID := range siteIDs {
		count, siteErr := s.pruneEvents(ctx, siteID, cutoff)
		eventCount, err = eventCount+count, errors.Join(err, siteErr)
		if models.IsUnavailable(siteErr) {
			return eventCount, err
		}
	}
	return eventCount, errors.Join(err,
		s.db.DeleteInBatches(ctx, "hourly_attempts", `hour < now() - interval '25 hours' ORDER BY hour`),
		s.db.DeleteInBatches(ctx, "recoveries", `state <> 'running' AND created_at < $1 ORDER BY created_at`, cutoff),
		s.db.DeleteInBatches(ctx, "erasures", `finished_at < $1 ORDER BY finished_at`, cutoff),
		s.purgeDeletedSites(ctx))
}

func (s *Store) pruneEvents(ctx context.Context, siteID int64, cutoff time.Time) (eventCount int64, err error) {
	var cursorID models.ID
	for hasMore := true; hasMore && err == nil; {
		err = s.db.RunJobTransaction(ctx, func(tx *gorm.DB) error {
			// Events are locked before they are examined, so that a resend is either visible or has to wait.
			// Open dead letters can stay for years, so their events are not locked again on every run.
			var ids []models.ID
			err := tx.Raw(`
				SELECT id FROM postern.events e WHERE site_id = ? AND id > ? AND id < ? AND NOT EXISTS (
					SELECT FROM postern.dead_letters l
					WHERE l.site_id = e.site_id AND l.delivery_id BETWEEN e.id AND postern.last_delivery_id(e.id) AND NOT l.replayed
					ORDER BY l.delivery_id OFFSET 0)
				ORDER BY id LIMIT ? FOR UPDATE SKIP LOCKED`,
				siteID, cursorID, models.FirstIDAt(cutoff), batchSize).Scan(&ids).Error
			if hasMore = len(ids) == batchSize; err != nil || len(ids) == 0 {
				return err
			}
			cursorID = ids[len(ids)-1]
			var count int64
			err = tx.Raw(`SELECT postern.prune_events(?, ?, ?)`, siteID, database.IDArray[models.ID](ids), cutoff).Scan(&count).Error
			eventCount += count
			return err
		})
	}
	if err != nil {
		return eventCount, err
	}
	return eventCount, s.pruneBatches(ctx, siteID, cutoff)
}
