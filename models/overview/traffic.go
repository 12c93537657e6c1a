package overview

import (
	"context"
	"time"

	"gorm.io/gorm"

	"postern/models"
)

// Counts is the traffic of a bucket or of a whole period.
type Counts struct {
	Events         int64    `json:"events"`
	Delivered      int64    `json:"delivered" jsonschema:"Deliveries that succeeded."`
	Failed         int64    `json:"failed" jsonschema:"Deliveries that failed permanently."`
	Attempts       int64    `json:"attempts"`
	FailedAttempts int64    `json:"failed_attempts"`
	Backlog        *int64   `json:"backlog" jsonschema:"The largest sample of pending deliveries. Null if none was taken."`
	P50MS          *float64 `json:"p50_ms" gorm:"-" jsonschema:"The median duration of an attempt, within 10%. Null without attempts."`
	P95MS          *float64 `json:"p95_ms" gorm:"-"`
	P99MS          *float64 `json:"p99_ms" gorm:"-"`
}

func (c *Counts) add(other Counts) {
	c.Events, c.Delivered, c.Failed = c.Events+other.Events, c.Delivered+other.Delivered, c.Failed+other.Failed
	c.Attempts, c.FailedAttempts = c.Attempts+other.Attempts, c.FailedAttempts+other.FailedAttempts
	if other.Backlog != nil && (c.Backlog == nil || *other.Backlog > *c.Backlog) {
		c.Backlog = other.Backlog
	}
}

func (c *Counts) setPercentiles(latency models.LatencyHistogram) {
	c.P50MS, c.P95MS, c.P99MS = latency.GetPercentileMS(50), latency.GetPercentileMS(95), latency.GetPercentileMS(99)
}

// Bucket is the traffic from Start until the next bucket.
type Bucket struct {
	Start time.Time `json:"start"`
	Counts
}

// Traffic is the overview of one site, or of all.
type Traffic struct {
	BucketSeconds    int       `json:"bucket_seconds"`
	Total            Counts    `json:"total"`
	Buckets          []Bucket  `json:"buckets" jsonschema:"Oldest first. The last is incomplete."`
	BusiestReceivers []Ranking `json:"busiest_receivers"`
	SlowestReceivers []Ranking `json:"slowest_receivers"`
}

// Installation is the overview of all sites.
type Installation struct {
	Traffic
	BusiestSites []Ranking `json:"busiest_sites"`
	SlowestSites []Ranking `json:"slowest_sites"`
	Replicas     []Replica `json:"replicas"`
}

// GetSiteTraffic reads two rows for each bucket, and the totals of the site's receivers.
func (s *Store) GetSiteTraffic(ctx context.Context, site models.Site, period Period) (traffic Traffic, err error) {
	err = s.db.RunPlannedRead(ctx, func(tx *gorm.DB) error { return traffic.read(tx, site.ID, period) })
	return traffic, err
}

// GetInstallation reads a number of rows that depends on neither the history nor the number of sites.
func (s *Store) GetInstallation(ctx context.Context, period Period) (installation Installation, err error) {
	err = s.db.RunPlannedRead(ctx, func(tx *gorm.DB) (err error) {
		if err = installation.read(tx, allSites, period); err != nil {
			return err
		}
		if installation.BusiestSites, installation.SlowestSites, err = listRankings(tx, allSites, period, false); err != nil {
			return err
		}
		installation.Replicas, err = listReplicas(tx)
		return err
	})
	return installation, err
}

// allSites is the site_id of the rows that sum all sites.
const allSites = 0

func (t *Traffic) read(tx *gorm.DB, siteID int64, period Period) (err error) {
	var rows []struct {
		Start   time.Time
		Counts  Counts                  `gorm:"embedded"`
		Latency models.LatencyHistogram `gorm:"serializer:json"`
	}
	// An empty backlog is not stored for a site. The row of all sites shows whether a sample was taken.
	const bucketSQL = `FROM postern.traffic_buckets WHERE receiver_id = '00000000-0000-0000-0000-000000000000'
		AND bucket_seconds = @BucketSeconds AND start = series.start`
	err = tx.Raw(`
		SELECT series.start, events, delivered, failed, attempts, failed_attempts, latency,
		       coalesce(backlog, (SELECT 0 `+bucketSQL+` AND site_id = 0 AND backlog IS NOT NULL)) AS backlog
		FROM make_interval(secs => @BucketSeconds) size, generate_series(CAST(@BucketCount AS integer) - 1, 0, -1) age,
		     LATERAL (SELECT date_bin(size, now(), timestamptz 'epoch') - age * size AS start) series
		LEFT JOIN LATERAL (SELECT events, delivered, failed, attempts, failed_attempts, backlog, latency
		                   `+bucketSQL+` AND site_id = @SiteID OFFSET 0) b ON true
		ORDER BY age DESC`,
		struct {
			SiteID                     int64
			BucketSeconds, BucketCount int
		}{siteID, period.getBucketSeconds(), period.BucketCount}).Scan(&rows).Error
	if err != nil {
		return err
	}
	t.BucketSeconds = period.getBucketSeconds()
	totalLatency := models.LatencyHistogram{}
	for _, row := range rows {
		row.Counts.setPercentiles(row.Latency)
		t.Buckets = append(t.Buckets, Bucket{row.Start.UTC(), row.Counts})
		t.Total.add(row.Counts)
		totalLatency.Merge(row.Latency)
	}
	t.Total.setPercentiles(totalLatency)
	t.BusiestReceivers, t.SlowestReceivers, err = listRankings(tx, siteID, period, true)
	return err
}
