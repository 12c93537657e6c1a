package usage

import (
	"context"
	"time"
)

// batchSize is how many increments one transaction aggregates. One increment can count thousands of events.
const batchSize = 1000

// AggregateIncrements adds every committed increment to the daily counts, unless another replica is doing so.
func (s *Store) AggregateIncrements(ctx context.Context) error {
	for resumeAt := new(time.Time); resumeAt != nil; {
		var sqlEmitCount int64
		row := s.db.QueryJobRow(ctx, `SELECT resume_at, sql_emit_count FROM postern.aggregate_usage($1, $2)`, *resumeAt, batchSize)
		if err := row.Scan(&resumeAt, &sqlEmitCount); err != nil {
			return err
		}
		s.sqlEmitCount.Add(sqlEmitCount)
	}
	return nil
}

// CountSQLEmits counts the events from postern.emit that this process has aggregated. No other process counts them.
func (s *Store) CountSQLEmits() int64 { return s.sqlEmitCount.Load() }
