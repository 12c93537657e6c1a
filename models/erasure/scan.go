package erasure

import (
	"context"
	"math"
	"unicode/utf8"

	"gorm.io/gorm"

	"postern/models"
)

// A window is the events that one statement reads. It ends with the event that reaches either limit.
const (
	maxWindowEvents = 5000
	maxWindowBytes  = 4 << 20
)

const maxUnreadableEvents = 100

// ErasureCount is the result of searching the events.
type ErasureCount struct {
	Total            int64            `json:"total" jsonschema:"The events that match."`
	Unreadable       int64            `json:"unreadable" jsonschema:"Events that may hold the value and could not be parsed. They are not erased."`
	UnreadableEvents []EventReference `json:"unreadable_events" gorm:"serializer:json" jsonschema:"The first 100 of those."`
}

// EventReference identifies an event among those of all sites.
type EventReference struct {
	Site string    `json:"site"`
	ID   models.ID `json:"id"`
}

// eventKey is the primary key of an event, and the order in which an erasure reads them.
type eventKey struct {
	SiteID  int64
	EventID models.ID
}

// Only data that has the value, or may have it in another encoding, is fetched. The last row of a full window is
// always returned, so that the cursor moves.
const scanWindowSQL = `
	SELECT site_id, id AS event_id, CASE WHEN is_candidate THEN data END AS data, ends_window FROM (
		SELECT site_id, id, data, event_count = @MaxEvents OR total_bytes >= @MaxBytes AS ends_window,
		       id < @EndID AND erased_at IS NULL AND (
		           strpos(data, @Value) > 0 OR strpos(data, chr(92)) > 0
		           OR @HasComposedForms AND octet_length(data) > length(data) AND data IS NOT NFC NORMALIZED) AS is_candidate
		FROM (SELECT site_id, id, data, erased_at, count(*) OVER so_far AS event_count, sum(octet_length(data)) OVER so_far AS total_bytes
		      FROM (SELECT site_id, id, data, erased_at FROM postern.events
		            WHERE (site_id, id) > (@SiteID, @EventID) AND site_id <= @MaxSiteID ORDER BY site_id, id LIMIT @MaxEvents) scanned
		      WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)) totals
		WHERE total_bytes - octet_length(data) < @MaxBytes OFFSET 0) classified
	WHERE is_candidate OR ends_window`

// scanWindow reads the events after e.Cursor, moves the cursor, adds to e's counts and returns the matches.
func (e *Erasure) scanWindow(tx *gorm.DB) (matches []eventKey, isLast bool, err error) {
	matcher := newMatcher(e.Criteria)
	params := struct {
		SiteID, MaxSiteID   int64
		EventID, EndID      models.ID
		Value               string
		HasComposedForms    bool
		MaxEvents, MaxBytes int
	}{
		SiteID: max(e.Cursor.SiteID, e.SiteID), MaxSiteID: e.SiteID, EventID: e.Cursor.EventID, EndID: e.ID,
		Value: matcher.values[0], HasComposedForms: utf8.RuneCountInString(e.Criteria.DataValue) < len(e.Criteria.DataValue),
		MaxEvents: maxWindowEvents, MaxBytes: maxWindowBytes,
	}
	if e.SiteID == 0 {
		params.MaxSiteID = math.MaxInt64
	}
	var rows []struct {
		Key        eventKey `gorm:"embedded"`
		Data       string
		EndsWindow bool
	}
	if err := tx.Raw(scanWindowSQL, params).Scan(&rows).Error; err != nil {
		return nil, false, err
	}
	isLast = true
	for _, row := range rows {
		e.Cursor, isLast = row.Key, !row.EndsWindow
		if isMatch, err := matcher.matchData(row.Data); isMatch {
			e.Total, matches = e.Total+1, append(matches, row.Key)
		} else if err != nil {
			if err := e.addUnreadable(tx, row.Key); err != nil {
				return nil, false, err
			}
		}
	}
	return matches, isLast, nil
}

func (c *ErasureCount) addUnreadable(tx *gorm.DB, key eventKey) error {
	if c.Unreadable++; c.Unreadable > maxUnreadableEvents {
		return nil
	}
	event := EventReference{ID: key.EventID}
	err := tx.Raw(`SELECT slug FROM postern.sites WHERE id = ?`, key.SiteID).Scan(&event.Site).Error
	c.UnreadableEvents = append(c.UnreadableEvents, event)
	return err
}

// CountMatches counts what StartErasure would erase, and stores nothing. Each window is one heavy read.
func (s *Store) CountMatches(ctx context.Context, site models.Site, criteria Criteria) (ErasureCount, error) {
	e, err := newErasure(s.db.WithContext(ctx), site, "", criteria)
	for isLast := false; !isLast && err == nil; {
		err = s.db.RunHeavyRead(ctx, site.ID, func() error {
			return s.db.RunPlannedRead(ctx, func(tx *gorm.DB) (err error) {
				_, isLast, err = e.scanWindow(tx)
				return err
			})
		})
	}
	return e.ErasureCount, err
}
