package overview

import (
	"context"
	"time"
)

const (
	// aggregateBatchSize is large, because each batch updates 6 rows for every site and receiver in it. It holds a
	// minute's increments at 4,000 active receivers a second.
	aggregateBatchSize = 500_000
	pruneBatchSize     = 20_000
)

// AggregateTraffic adds every committed increment to the buckets and prunes the expired ones, unless another replica is
// doing so.
func (s *Store) AggregateTraffic(ctx context.Context) error {
	for resumeAt := new(time.Time); resumeAt != nil; {
		if err := s.db.QueryJobRow(ctx, `SELECT postern.aggregate_traffic($1, $2)`, *resumeAt, aggregateBatchSize).Scan(&resumeAt); err != nil {
			return err
		}
	}
	for prunedCount := pruneBatchSize; prunedCount == pruneBatchSize; {
		if err := s.db.QueryJobRow(ctx, `SELECT postern.prune_traffic($1)`, pruneBatchSize).Scan(&prunedCount); err != nil {
			return err
		}
	}
	return nil
}

// SampleBacklog records the number of pending deliveries of each site that has any, and their total even if it is 0.
// It reads one index entry for each.
func (s *Store) SampleBacklog(ctx context.Context) error {
	return s.db.ExecJob(ctx, `
		WITH sites AS (SELECT site_id, count(*) AS backlog FROM postern.queue GROUP BY site_id ORDER BY site_id)
		INSERT INTO postern.traffic_increments (site_id, backlog)
		SELECT site_id, backlog FROM sites UNION ALL SELECT 0, coalesce(sum(backlog), 0) FROM sites`)
}
