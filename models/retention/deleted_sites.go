package retention

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"postern/models"
	"postern/models/database"
)

// A deleted site's row stays for a day, since a transaction that called postern.emit may still be open.
const (
	isExpiredSQL = `deleted_at < now() - interval '1 day'`
	hasEventsSQL = `EXISTS (SELECT FROM postern.events WHERE site_id = s.id OFFSET 0)`
)

// purgeDeletedSites starts a minute after the deletion, when the requests that were under way have finished.
func (s *Store) purgeDeletedSites(ctx context.Context) error {
	siteIDs, err := database.QueryJob(ctx, s.db, pgx.RowTo[int64], `
		SELECT id FROM postern.sites s WHERE deleted_at < now() - interval '1 minute' AND (`+isExpiredSQL+` OR `+hasEventsSQL+`)
		ORDER BY deleted_at`)
	for _, siteID := range siteIDs {
		err = errors.Join(err, s.purgeSite(ctx, siteID))
	}
	return err
}

func (s *Store) purgeSite(ctx context.Context, siteID int64) error {
	const ofSite, ofReceivers = `site_id = $1`, `receiver_id = ANY (ARRAY(SELECT id FROM postern.receivers WHERE site_id = $1))`
	for _, table := range []struct{ name, condition string }{
		{"queue", ofSite},
		{"dead_letters", ofSite},
		{"recoveries", ofSite},
		{"daily_usage", `site_id BETWEEN $1 AND $1 ORDER BY site_id, date`},
		{"traffic_buckets", `site_id BETWEEN $1 AND $1 ORDER BY site_id`},
		{"traffic_totals", `site_id BETWEEN $1 AND $1 ORDER BY site_id`},
		{"health", ofReceivers},
		{"hourly_attempts", ofReceivers},
		{"receiver_throttles", ofReceivers},
	} {
		if err := s.db.DeleteInBatches(ctx, table.name, table.condition, siteID); err != nil {
			return err
		}
	}
	if _, err := s.pruneEvents(ctx, siteID, time.UnixMicro(models.MaxCursor.Number)); err != nil {
		return err
	}
	return s.db.ExecJob(ctx, `
		DELETE FROM postern.sites WHERE id = (SELECT id FROM (SELECT id, deleted_at FROM postern.sites WHERE id = $1 OFFSET 0) s
		                                      WHERE `+isExpiredSQL+` AND NOT `+hasEventsSQL+`)`, siteID)
}
