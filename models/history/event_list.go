package history

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/database"
)

// EventFilter selects events. A zero field adds no condition. The fields mean the same as in DeliveryFilter.
type EventFilter struct {
	Event, IdempotencyKey string
	Since, Until          time.Time
	DataField, DataValue  string
}

var eventKey = database.SortKey[models.Event]{IDColumn: "id", GetCursor: func(e models.Event) models.Cursor { return models.Cursor{ID: e.ID} }}

// ListEvents lists a site's events without their data, including those that no receiver got.
func (s *Store) ListEvents(ctx context.Context, site models.Site, filter EventFilter, paging models.Paging) (models.Page[models.Event], error) {
	cursor, limit, err := paging.Resolve()
	name, nameErr := normalizeNameFilter(filter.Event)
	query := eventQuery{siteID: site.ID, name: name, key: strings.Trim(filter.IdempotencyKey, models.Whitespace), cursor: cursor}
	err = models.JoinErrors(err, nameErr, models.CheckText("idempotency_key", query.key, models.MaxKeyLength), models.CheckPeriod(filter.Since, filter.Until))
	if err != nil {
		return models.Page[models.Event]{}, err
	}
	find := func(ids models.IDRange, rowLimit int) (events []models.Event, err error) {
		err = s.db.RunPlannedRead(ctx, func(tx *gorm.DB) error {
			events, err = query.findEvents(tx, ids, rowLimit)
			return err
		})
		return events, err
	}
	ids := models.NewIDRange(filter.Since, filter.Until)
	if filter.DataField == "" && filter.DataValue == "" {
		events, err := find(ids, limit+1)
		return models.NewPageAt(cursor, events, limit, eventKey.GetCursor), err
	}
	if query.dataCondition, err = buildDataCondition(s.db.WithContext(ctx), filter.DataField, filter.DataValue); err != nil {
		return models.Page[models.Event]{}, err
	}
	return searchWindows(ctx, s.db, site, ids, cursor, limit, eventKey, find)
}

type eventQuery struct {
	siteID        int64
	name, key     string
	dataCondition *gorm.DB
	cursor        models.Cursor
}

// findEvents returns the matches in ids that are nearest to the cursor. Its statements follow the rules in models/database/jobs.go.
func (q eventQuery) findEvents(tx *gorm.DB, ids models.IDRange, rowLimit int) (events []models.Event, err error) {
	direction := " DESC"
	if q.cursor.IsLowerBound {
		ids, direction = ids.AtLeast(q.cursor.ID), " ASC"
	} else {
		ids = ids.Below(q.cursor.ID)
	}
	base := tx.Model(&models.Event{}).Select("id", "name", "occurred_at", "job_id", "idempotency_key", "test", "erased_at").Where("site_id = ?", q.siteID)
	if q.dataCondition != nil {
		base = base.Where(q.dataCondition)
	}
	base = base.Limit(rowLimit).Session(&gorm.Session{})
	inRange := base.Where("id >= ? AND id < ?", ids.From, ids.To).Order("id" + direction)

	switch {
	case q.key != "":
		err = tx.Raw(`
			SELECT e.id, e.name, e.occurred_at, e.job_id, e.idempotency_key, e.test, e.erased_at
			FROM unnest((SELECT event_ids FROM postern.idempotency_keys WHERE site_id = ? AND key = ?)) keyed (event_id), LATERAL (?) e
			WHERE ? IN ('', lower(e.name)) ORDER BY e.id`+direction+` LIMIT ?`,
			q.siteID, q.key, inRange.Where("id BETWEEN keyed.event_id AND keyed.event_id"), q.name, rowLimit).Find(&events).Error
	case q.name != "":
		ofVariant := base.Where("(name, id) >= (variant, ?) AND (name, id) < (variant, ?)", ids.From, ids.To).Order("name" + direction + ", id" + direction)
		err = tx.Raw(`
			SELECT e.id, e.name, e.occurred_at, e.job_id, e.idempotency_key, e.test, e.erased_at
			FROM (?) variants, LATERAL (?) e ORDER BY e.id`+direction+` LIMIT ?`, q.selectCaseVariants(tx), ofVariant, rowLimit).Find(&events).Error
	default:
		err = inRange.Find(&events).Error
	}
	return events, err
}

// selectCaseVariants selects the stored names that equal q.name but for case. The index is case-sensitive, so each prefix
// that occurs is extended by both cases of the next character: at most two probes for each character and variant.
func (q eventQuery) selectCaseVariants(tx *gorm.DB) *gorm.DB {
	return tx.Raw(`
		WITH RECURSIVE prefixes (prefix) AS (
			SELECT '' COLLATE "C"
			UNION
			SELECT extended FROM prefixes, substr(@Name COLLATE "C", length(prefix) + 1, 1) letter,
			     LATERAL (VALUES (prefix || letter), (prefix || upper(letter))) candidates (extended)
			WHERE starts_with((SELECT name FROM postern.events WHERE site_id = @Site AND name >= extended ORDER BY name LIMIT 1), extended))
		SELECT prefix AS variant FROM prefixes WHERE lower(prefix) = @Name`, sql.Named("Name", q.name), sql.Named("Site", q.siteID))
}
