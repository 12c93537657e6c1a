package overview

import (
	"gorm.io/gorm"

	"postern/models"
)

const rankingLength = 5

// Ranking is the traffic of a site or a receiver over a whole period.
type Ranking struct {
	Site           string     `json:"site"`
	SiteName       string     `json:"site_name"`
	ReceiverID     *models.ID `json:"receiver_id,omitempty"`
	Origin         string     `json:"origin,omitempty"`
	Description    string     `json:"description,omitempty"`
	Events         int64      `json:"events" jsonschema:"0 for a receiver."`
	Attempts       int64      `json:"attempts"`
	FailedAttempts int64      `json:"failed_attempts"`
	MeanMS         float64    `json:"mean_ms" jsonschema:"The mean duration of an attempt."`
}

// siteSQL joins the site of the row t.
const siteSQL = `LATERAL (SELECT slug AS site, coalesce(nullif(name, ''), slug) AS site_name, deleted_at FROM postern.sites WHERE id = t.site_id OFFSET 0) s`

// listRankings ranks sites or receivers by events plus attempts, and by mean duration. It omits deleted ones.
func listRankings(tx *gorm.DB, siteID int64, period Period, isReceiver bool) (busiest, slowest []Ranking, err error) {
	list := func(column string) (rankings []Ranking, err error) {
		// Each order selects one index: see models/database/jobs.go.
		selection := gorm.Expr(`ORDER BY ` + column + ` DESC`)
		if siteID != allSites {
			selection = gorm.Expr(`AND site_id BETWEEN ? AND ? ORDER BY site_id`, siteID, siteID)
		}
		err = tx.Raw(`
			SELECT site, site_name, r.id AS receiver_id, origin, description, events, attempts, failed_attempts, mean_us / 1000.0 AS mean_ms
			FROM (SELECT site_id, receiver_id, events, attempts, failed_attempts, volume, mean_us FROM postern.traffic_totals
			      WHERE bucket_seconds = ? AND is_receiver = ? AND `+column+` > 0 ? OFFSET 0) t
			CROSS JOIN `+siteSQL+`
			LEFT JOIN LATERAL (SELECT id, description, deleted_at, (SELECT origin FROM postern.receiver_urls u WHERE u.id = url_id)
			                   FROM postern.receivers WHERE id = t.receiver_id OFFSET 0) r ON true
			WHERE s.deleted_at IS NULL AND r.deleted_at IS NULL
			ORDER BY `+column+` DESC LIMIT ?`, period.getBucketSeconds(), isReceiver, selection, rankingLength).Scan(&rankings).Error
		return rankings, err
	}
	if busiest, err = list("volume"); err == nil {
		slowest, err = list("mean_us")
	}
	return busiest, slowest, err
}
