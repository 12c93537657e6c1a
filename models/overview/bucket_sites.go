package overview

import (
	"context"
	"time"

	"gorm.io/gorm"

	"postern/models"
)

// Metric names one of the charts.
type Metric string

// The metrics.
const (
	Events         Metric = "events"
	Delivered      Metric = "delivered"
	Failed         Metric = "failed"
	FailedAttempts Metric = "failed_attempts"
	Backlog        Metric = "backlog"
	Latency        Metric = "latency"
)

var metricExpressions = map[Metric]string{
	Events: "events", Delivered: "delivered", Failed: "failed", FailedAttempts: "failed_attempts", Backlog: "backlog",
	Latency: "duration_us / greatest(attempts, 1) / 1000.0",
}

// BucketSite is a site's value of a metric in one bucket. For Latency, it is the mean in milliseconds.
type BucketSite struct {
	Site, SiteName string
	Value          float64
}

// ListBucketSites lists one page of the sites with a value of metric in the bucket that contains start, largest first.
// It reads one row for each site that had traffic in that bucket.
func (s *Store) ListBucketSites(ctx context.Context, period Period, start time.Time, metric Metric, offset int) (sites []BucketSite, hasMore bool, err error) {
	expression, isKnown := metricExpressions[metric]
	if !isKnown {
		return nil, false, models.InvalidField("metric", "invalid_metric", "The metric must be events, delivered, failed, failed_attempts, backlog or latency.")
	}
	if err := models.CheckOffset(offset); err != nil {
		return nil, false, err
	}
	expiresAt := start.Truncate(period.BucketSize).Add(period.getLength())
	err = s.db.RunPlannedRead(ctx, func(tx *gorm.DB) error {
		return tx.Raw(`
			SELECT site, site_name, value
			FROM (SELECT site_id, value
			      FROM (SELECT site_id, `+expression+` AS value FROM postern.traffic_buckets
			            WHERE expires_at BETWEEN ? AND ? AND NOT is_receiver AND bucket_seconds = ? ORDER BY expires_at OFFSET 0) b
			      WHERE value > 0 ORDER BY value DESC, site_id OFFSET 0) t, `+siteSQL+`
			WHERE deleted_at IS NULL ORDER BY value DESC, site_id LIMIT ? OFFSET ?`,
			expiresAt, expiresAt, period.getBucketSeconds(), models.RankedPageSize+1, offset).Scan(&sites).Error
	})
	return sites[:min(len(sites), models.RankedPageSize)], len(sites) > models.RankedPageSize, err
}
