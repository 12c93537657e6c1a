package history

import (
	"context"
	"time"

	"postern/models"
	"postern/models/database"
	"postern/models/wait"
)

// GetEvent finds one of a site's events.
func (s *Store) GetEvent(ctx context.Context, site models.Site, id models.ID) (models.Event, error) {
	var event models.Event
	err := s.db.WithContext(ctx).Take(&event, "site_id = ? AND id = ?", site.ID, id).Error
	return event, database.OrNotFound(err, "event")
}

// WaitForEvent waits until none of an event's deliveries is pending, or the timeout expires, and returns how
// many were delivered.
func (s *Store) WaitForEvent(ctx context.Context, site models.Site, id models.ID, timeout time.Duration) (int, error) {
	deadline := time.Now().Add(timeout)
	for pause := 5 * time.Millisecond; ; pause = min(pause*3/2, 250*time.Millisecond) {
		var counts struct{ Pending, Delivered int }
		err := s.queryEventDeliveries(ctx, site, id).
			Select("count(*) FILTER (WHERE state = 'pending') AS pending, count(*) FILTER (WHERE state = 'delivered') AS delivered").
			Scan(&counts).Error
		if err != nil || counts.Pending == 0 || !time.Now().Before(deadline) {
			return counts.Delivered, err
		}
		if wait.Sleep(ctx, min(pause, time.Until(deadline))) != nil {
			return counts.Delivered, nil
		}
	}
}
