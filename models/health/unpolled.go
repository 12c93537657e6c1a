package health

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"postern/models"
	"postern/models/database"
)

// DisableUnpolledReceivers disables the polling receivers that have been neither polled nor edited for their
// disable_after_days. Their pending deliveries then fail, and can be pruned.
func (s *Store) DisableUnpolledReceivers(ctx context.Context) error {
	type unpolledReceiver struct {
		ID        models.ID
		URLID     int32
		IdleSince time.Time
	}
	receivers, err := database.QueryJob(ctx, s.db, pgx.RowToStructByPos[unpolledReceiver], `
		SELECT id, url_id, idle_since FROM (
			SELECT id, url_id, disable_after_days,
			       greatest(updated_at, (SELECT last_polled_at FROM postern.receiver_polls WHERE receiver_id = r.id)) AS idle_since
			FROM postern.receivers r WHERE transport = 'poll' AND enabled AND updated_at <= now() - interval '23 hours'
			ORDER BY updated_at OFFSET 0) r
		WHERE idle_since + make_interval(days => disable_after_days) <= now()`)
	for _, r := range receivers {
		reason := fmt.Sprintf("It has not polled since %s.", r.IdleSince.UTC().Format(time.DateOnly))
		err = errors.Join(err, s.DisableReceiver(ctx, r.ID, models.ReceiverURL{ID: r.URLID}, reason))
	}
	return err
}
