package health

import (
	"context"
)

// maxExactCount is the limit on a gauge's count. Above it, PostgreSQL's estimate is used, which bounds the time of a
// scrape.
const maxExactCount = 100_000

// Gauges describe the whole database, and so are the same from every replica.
type Gauges struct {
	// Backlog counts the pending deliveries, due or not.
	Backlog int64
	// OldestDueSeconds is how long a delivery that could be sent now has been waiting.
	OldestDueSeconds float64
	// OpenDeadLetters are those neither replayed nor cleared.
	OpenDeadLetters int64
}

// GetGauges reads the state of the queue.
func (s *Store) GetGauges(ctx context.Context) (g Gauges, err error) {
	err = s.db.QueryJobRow(ctx, `
		SELECT
			(SELECT CASE WHEN count(*) < $1 THEN count(*)
			             ELSE greatest($1, (SELECT reltuples::bigint FROM pg_class WHERE oid = 'postern.queue'::regclass)) END
			 FROM (SELECT FROM postern.queue ORDER BY site_id LIMIT $1) counted),
			(SELECT coalesce(extract(epoch FROM now() - min(min_due_at)), 0)::float8 FROM postern.list_due_receivers()),
			(SELECT CASE WHEN count(*) < $1 THEN count(*)
			             ELSE greatest($1, (SELECT reltuples::bigint FROM pg_class WHERE oid = 'postern.dead_letters_open'::regclass)) END
			 FROM (SELECT FROM postern.dead_letters WHERE NOT replayed ORDER BY site_id, receiver_id LIMIT $1) counted)`,
		maxExactCount).Scan(&g.Backlog, &g.OldestDueSeconds, &g.OpenDeadLetters)
	return g, err
}
