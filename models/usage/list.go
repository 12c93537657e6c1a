package usage

import (
	"context"
	"time"

	"gorm.io/gorm"

	"postern/models"
)

// Usage is one site's counts for one day. It leaves out tests and system events.
type Usage struct {
	SiteID    int64  `json:"-"`
	Site      string `json:"site"`
	Date      string `json:"date" jsonschema:"A day in UTC, such as 2027-01-04."`
	Events    int64  `json:"events"`
	Delivered int64  `json:"delivered" jsonschema:"Deliveries that succeeded on that day. A resent one counts again."`
	Failed    int64  `json:"failed" jsonschema:"Deliveries that failed permanently on that day."`
}

// ListUsage lists the days that overlap [since, until) and have a count, newest first. A zero until means no upper
// bound. If site is the zero Site, it lists every site that is not deleted.
func (s *Store) ListUsage(ctx context.Context, site models.Site, since, until time.Time, paging models.Paging) (models.Page[Usage], error) {
	cursor, limit, err := paging.Resolve()
	if err = models.JoinErrors(err, models.CheckPeriod(since, until)); err != nil {
		return models.Page[Usage]{}, err
	}
	firstDate, lastDate := formatDate(since), formatDate(maxTime)
	if !until.IsZero() {
		lastDate = formatDate(until.Add(-time.Nanosecond))
	}
	// The scan may start at either the cursor or the period's end, so both are moved to the same day.
	cursorDate, cursorSiteID := formatDate(models.DeliveryID(cursor.ID).AcceptedAt()), cursor.Number
	operator, direction := "<", " DESC"
	if cursor.IsLowerBound {
		if firstDate, operator, direction = max(firstDate, cursorDate), ">=", " ASC"; firstDate != cursorDate {
			cursorDate, cursorSiteID = firstDate, 0
		}
	} else if lastDate = min(lastDate, cursorDate); lastDate != cursorDate {
		cursorDate, cursorSiteID = lastDate, models.MaxCursor.Number
	}
	// Each condition and order select one index: see models/database/jobs.go.
	selection := gorm.Expr(`ORDER BY date` + direction + `, site_id` + direction)
	if site.ID != 0 {
		selection = gorm.Expr(`AND site_id BETWEEN ? AND ? ORDER BY site_id`+direction+`, date`+direction, site.ID, site.ID)
	}
	var rows []Usage
	err = s.db.RunPlannedRead(ctx, func(tx *gorm.DB) error {
		return tx.Raw(`
			SELECT site_id, s.slug AS site, to_char(date, 'YYYY-MM-DD') AS date, events, delivered, failed
			FROM (SELECT site_id, date, events, delivered, failed FROM postern.daily_usage
			      WHERE date BETWEEN ? AND ? AND (date, site_id) `+operator+` (?, ?) ? OFFSET 0) u,
			     LATERAL (SELECT slug, deleted_at FROM postern.sites WHERE id = u.site_id OFFSET 0) s
			WHERE s.deleted_at IS NULL LIMIT ?`, firstDate, lastDate, cursorDate, cursorSiteID, selection, limit+1).Scan(&rows).Error
	})
	return models.NewPageAt(cursor, rows, limit, getCursor), err
}

var maxTime = time.UnixMicro(models.MaxCursor.Number)

func getCursor(u Usage) models.Cursor {
	date, _ := time.Parse(time.DateOnly, u.Date)
	return models.Cursor{ID: models.FirstIDAt(date), Number: u.SiteID}
}

// formatDate returns t's day in UTC, clamped to the years 1970 to 9999, in which the texts sort as the days do.
func formatDate(t time.Time) string {
	return time.UnixMicro(min(max(t.UnixMicro(), 0), maxTime.UnixMicro())).UTC().Format(time.DateOnly)
}
