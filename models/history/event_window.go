package history

import (
	"cmp"

	"gorm.io/gorm"

	"postern/models"
)

// A window is the events that one step of a heavy read covers. It ends with the event that reaches either limit.
const (
	maxWindowEvents = 5000
	maxWindowBytes  = 2 << 20
)

// FindEventWindow returns the newest window of a site's events in ids. It is the last one if its From is ids.From.
func FindEventWindow(db *gorm.DB, siteID int64, ids models.IDRange) (models.IDRange, error) {
	oldest, err := findWindowEnd(db, siteID, ids, "DESC")
	return models.IDRange{From: cmp.Or(oldest, ids.From), To: ids.To}, err
}

// findOldestEventWindow is FindEventWindow from the other end. It is the last one if its To is ids.To.
func findOldestEventWindow(db *gorm.DB, siteID int64, ids models.IDRange) (models.IDRange, error) {
	newest, err := findWindowEnd(db, siteID, ids, "ASC")
	if !newest.IsZero() {
		ids = ids.Below(models.ID(models.MaxDeliveryID(newest)))
	}
	return ids, err
}

// findWindowEnd returns the id of the event that reaches a limit in the sort direction, or zero if none does.
func findWindowEnd(db *gorm.DB, siteID int64, ids models.IDRange, direction string) (models.ID, error) {
	var last struct{ ID models.ID }
	// octet_length reads the size of a value without fetching it.
	err := db.Raw(`
		SELECT id FROM (
			SELECT id, row_number() OVER earlier AS event_count, sum(data_bytes) OVER earlier AS total_bytes
			FROM (SELECT id, octet_length(data) AS data_bytes FROM postern.events
			      WHERE site_id = ? AND id >= ? AND id < ? ORDER BY id `+direction+` LIMIT ?) events
			WINDOW earlier AS (ORDER BY id `+direction+` ROWS UNBOUNDED PRECEDING)) totals
		WHERE event_count >= ? OR total_bytes >= ? LIMIT 1`,
		siteID, ids.From, ids.To, maxWindowEvents, maxWindowEvents, maxWindowBytes).Scan(&last).Error
	return last.ID, err
}
