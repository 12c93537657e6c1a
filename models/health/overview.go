package health

import (
	"cmp"
	"context"
	"time"

	"postern/models"

	"gorm.io/gorm"
)

const (
	// backlogAgeThreshold is how long a due delivery waits before its receiver counts as having a backlog.
	backlogAgeThreshold = time.Minute
	// MaxOverviewCount is the limit on the count of a backlog, or of a site's dead letters.
	MaxOverviewCount = 1000
)

// HealthOverview lists the unhealthy receivers and sites of the installation, most severe first.
type HealthOverview struct {
	// Failing starts with the receivers that Postern disabled. Then come those that have failed longest.
	Failing []UnhealthyReceiver `json:"failing"`
	// Backlogs starts with the longest wait.
	Backlogs    []UnhealthyReceiver `json:"backlogs"`
	DeadLetters []UnhealthySite     `json:"dead_letters"`
}

// IsEmpty reports whether every list is empty.
func (o HealthOverview) IsEmpty() bool { return len(o.Failing)+len(o.Backlogs)+len(o.DeadLetters) == 0 }

// UnhealthyReceiver is a receiver that is failing, was disabled by Postern, or has a backlog.
type UnhealthyReceiver struct {
	Site           string    `json:"site"`
	SiteName       string    `json:"site_name"`
	ID             models.ID `json:"receiver_id"`
	Origin         string    `json:"origin"`
	Description    string    `json:"description"`
	DisabledReason string    `json:"disabled_reason,omitempty"`
	Paused         bool      `json:"paused,omitzero"`
	LastError      string    `json:"last_error,omitempty"`
	// Since is when it began to fail or, for a backlog, when the oldest waiting delivery fell due.
	Since *time.Time `json:"since"`
	// Backlog counts pending deliveries, up to MaxOverviewCount.
	Backlog int `json:"backlog,omitzero"`
	// Total is the length of the list across all pages.
	Total int `json:"total"`
}

// UnhealthySite is a site with dead letters that are not replayed.
type UnhealthySite struct {
	Site     string `json:"site"`
	SiteName string `json:"site_name"`
	Open     int    `json:"open"`
	// Capped says that counting stopped at Open.
	Capped bool `json:"capped"`
	// Total is the length of the list across all pages.
	Total int `json:"total"`
}

// GetHealthOverview returns one page of each list, after offset rows. Its cost grows with the number of receivers, and
// not with the history.
func (s *Store) GetHealthOverview(ctx context.Context, offset int) (overview HealthOverview, err error) {
	limits := struct {
		RowLimit, Offset, MaxCount int
		MinAgeSeconds              float64
	}{models.RankedPageSize, offset, MaxOverviewCount, backlogAgeThreshold.Seconds()}
	err = s.db.Transaction(ctx, func(tx *gorm.DB) error {
		return cmp.Or(
			// The planner overestimates the cost of a skip scan, and JIT compilation would take longer than the queries.
			tx.Exec(`SET LOCAL jit = off`).Error,
			tx.Raw(failingReceiversSQL, limits).Scan(&overview.Failing).Error,
			tx.Raw(backloggedReceiversSQL, limits).Scan(&overview.Backlogs).Error,
			tx.Raw(sitesWithDeadLettersSQL, limits).Scan(&overview.DeadLetters).Error)
	})
	return overview, err
}

// originSQL is the origin of the URL that the column url_id refers to.
const originSQL = `(SELECT origin FROM postern.receiver_urls u WHERE u.id = url_id)`

// siteNameSQL is models.Site.GetDisplayName for the column worst.site_id.
const siteNameSQL = `(SELECT coalesce(nullif(name, ''), slug) FROM postern.sites WHERE id = worst.site_id)`

const failingReceiversSQL = `
	SELECT (SELECT slug FROM postern.sites WHERE id = worst.site_id) AS site, ` + siteNameSQL + ` AS site_name, id,
	       ` + originSQL + ` AS origin, description, disabled_reason, last_error, since, total FROM (
		SELECT receivers.site_id, id, url_id, description, disabled_reason, last_error, failing_since AS since, count(*) OVER () AS total
		FROM postern.receivers LEFT JOIN LATERAL (SELECT last_error, failing_since FROM postern.health WHERE receiver_id = id OFFSET 0) h ON true
		WHERE deleted_at IS NULL AND ` + unhealthySQL + `
		ORDER BY disabled_reason = '', failing_since, id LIMIT @RowLimit OFFSET @Offset) worst`

// A skip scan of queue_by_receiver finds each receiver's oldest delivery.
const backloggedReceiversSQL = `
	WITH RECURSIVE oldest AS (
		(SELECT receiver_id, due_at FROM postern.queue ORDER BY receiver_id, due_at LIMIT 1)
		UNION ALL
		SELECT next.receiver_id, next.due_at FROM oldest, LATERAL (
			SELECT receiver_id, due_at FROM postern.queue WHERE receiver_id > oldest.receiver_id ORDER BY receiver_id, due_at LIMIT 1) next)
	SELECT (SELECT slug FROM postern.sites WHERE id = worst.site_id) AS site, ` + siteNameSQL + ` AS site_name, id,
	       ` + originSQL + ` AS origin, description, paused, since, total,
	       (SELECT count(*) FROM (SELECT FROM postern.queue WHERE receiver_id = worst.id ORDER BY due_at LIMIT @MaxCount) q) AS backlog
	FROM (
		SELECT site_id, id, url_id, description, paused, due_at AS since, count(*) OVER () AS total
		FROM oldest JOIN postern.receivers ON id = receiver_id AND deleted_at IS NULL
		WHERE due_at < now() - make_interval(secs => @MinAgeSeconds + coalesce(CAST(batch -> 'max_wait_seconds' AS float8), 0))
		ORDER BY due_at, id LIMIT @RowLimit OFFSET @Offset) worst`

// A skip scan of dead_letters_open finds the sites, and each is counted up to 10. Those with more share a limit of
// 50,000 index entries equally.
const sitesWithDeadLettersSQL = `
	WITH RECURSIVE site_ids (site_id) AS (
		SELECT min(site_id) FROM postern.dead_letters WHERE NOT replayed
		UNION ALL
		SELECT (SELECT min(site_id) FROM postern.dead_letters WHERE NOT replayed AND site_id > site_ids.site_id)
		FROM site_ids WHERE site_id IS NOT NULL
	), sampled AS MATERIALIZED (
		SELECT s.id, s.slug, s.name, (SELECT count(*) FROM (` + openDeadLettersSQL + ` LIMIT 10) l) AS open
		FROM site_ids JOIN postern.sites s ON s.id = site_ids.site_id AND s.deleted_at IS NULL
	), budget AS MATERIALIZED (
		SELECT least(greatest(50000 / greatest(count(*), 1), 10), @MaxCount) AS max_count FROM sampled WHERE open = 10
	), counted AS MATERIALIZED (
		SELECT slug, name, max_count, CASE WHEN open < 10 THEN open ELSE (SELECT count(*) FROM (` + openDeadLettersSQL + ` LIMIT max_count) l) END AS open
		FROM sampled s, budget)
	SELECT slug AS site, coalesce(nullif(name, ''), slug) AS site_name, open, open = max_count AS capped, count(*) OVER () AS total
	FROM counted ORDER BY open DESC, slug LIMIT @RowLimit OFFSET @Offset`

// The range and the order keep the planner on the index, even where one site holds nearly every row.
const openDeadLettersSQL = `SELECT FROM postern.dead_letters WHERE NOT replayed AND site_id BETWEEN s.id AND s.id ORDER BY site_id`
