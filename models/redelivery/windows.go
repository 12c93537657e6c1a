package redelivery

import (
	"cmp"
	"context"
	"fmt"

	"gorm.io/gorm"

	"postern/models"
)

// A window bounds the rows that one statement reads, whether or not they match.
const (
	stepWindowRows  = 500
	countWindowRows = 5000
	maxWindowBytes  = 4 << 20 // of data that a filter parses
)

// buildWindowSQL selects id, category and ends_window for the rows after the cursor. ends_window is true only
// in the last row of a full window. The categories are evaluated only for the rows that the caller fetches.
func (source candidateSource) buildWindowSQL() string {
	return source.withClause + fmt.Sprintf(`
		SELECT id, %[1]s AS category, row_count = @MaxRows OR total_bytes >= %[7]d AS ends_window
		FROM (SELECT *, count(*) OVER so_far AS row_count, sum(parsed_bytes) OVER so_far AS total_bytes
		      FROM (SELECT %[2]s, %[3]s AS parsed_bytes FROM postern.%[4]s WHERE %[5]s ORDER BY %[6]s LIMIT @MaxRows) scanned
		      WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)) c
		WHERE total_bytes - parsed_bytes < %[7]d OFFSET 0`,
		source.category, source.columns, cmp.Or(source.parsedBytes, "0"), source.table, source.indexRange, source.order, maxWindowBytes)
}

// countCandidates counts the rows of each category in r's whole range. Each window is one heavy read.
func (s *Store) countCandidates(ctx context.Context, r Recovery, receiver models.Receiver) (map[category]int64, error) {
	db, counts := s.db.WithContext(ctx), map[category]int64{}
	params, err := r.buildCandidateParams(db, receiver, countWindowRows)
	statement := `
		SELECT category, count(*) AS row_count, (array_agg(id) FILTER (WHERE ends_window))[1] AS next_cursor
		FROM (` + candidateSources[r.Kind].buildWindowSQL() + `) classified GROUP BY category`
	for hasMore := true; hasMore && err == nil; {
		var groups []struct {
			Category   category
			RowCount   int64
			NextCursor *models.ID
		}
		err = s.db.RunHeavyRead(ctx, r.SiteID, func() error { return db.Raw(statement, params).Scan(&groups).Error })
		hasMore = false
		for _, group := range groups {
			counts[group.Category] += group.RowCount
			if group.NextCursor != nil {
				params.Cursor, hasMore = *group.NextCursor, true
			}
		}
	}
	return counts, err
}

// window is the result of reading a recovery's next rows.
type window struct {
	// matchIDs are ids of events for a backfill, and otherwise of deliveries.
	matchIDs idArray
	// cursor is the id after which the next window starts.
	cursor models.ID
	isLast bool
}

// readWindow reads from r.Cursor until it has maxMatches matches or the window ends.
func (r Recovery) readWindow(tx *gorm.DB, receiver models.Receiver, maxMatches int) (window, error) {
	params, err := r.buildCandidateParams(tx, receiver, stepWindowRows)
	if err != nil {
		return window{}, err
	}
	var rows []struct {
		ID                  models.ID
		IsMatch, EndsWindow bool
	}
	// A full window also returns its last row, so that the cursor moves without a match.
	err = tx.Raw(fmt.Sprintf(`
		SELECT id, (category IN @Categories) IS TRUE AS is_match, ends_window FROM (%s) classified
		WHERE category IN @Categories OR ends_window LIMIT %d`, candidateSources[r.Kind].buildWindowSQL(), maxMatches), params).Scan(&rows).Error
	w := window{cursor: r.Cursor, isLast: len(rows) < maxMatches}
	for _, row := range rows {
		w.cursor, w.isLast = row.ID, w.isLast && !row.EndsWindow
		if row.IsMatch {
			w.matchIDs = append(w.matchIDs, models.DeliveryID(row.ID))
		}
	}
	return w, err
}
