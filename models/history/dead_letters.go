package history

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
	"postern/models/database"
)

// DeadLetter is the record of a failed delivery. It has its delivery's id.
type DeadLetter struct {
	ID         models.DeliveryID  `json:"id"`
	ReceiverID models.ID          `json:"receiver_id"`
	DeliveryID models.DeliveryID  `json:"delivery_id"`
	EventID    models.ID          `json:"event_id"`
	Event      string             `json:"event"`
	URL        models.ReceiverURL `json:"url" gorm:"column:url_id"`
	// Payload is the body that was sent.
	Payload       string       `json:"payload" gorm:"-"`
	Attempts      int          `json:"attempts"`
	Cause         models.Cause `json:"cause"`
	LastError     string       `json:"last_error"`
	LastErrorCode string       `json:"-"`
	LastStatus    *int         `json:"last_status"`
	FailedAt      time.Time    `json:"failed_at"`
	Replayed      bool         `json:"replayed"`
	// State is that of the delivery. It is Failed unless the dead letter has been resent.
	State    models.State `json:"-"`
	IsErased bool         `json:"-"`
	// Size is that of the event's data.
	Size int `json:"-"`
}

// DeadLetterFilter selects dead letters. A zero field adds no condition.
type DeadLetterFilter struct {
	// IDs is a selection of up to MaxPageSize. Only nil means "no selection": an empty one selects nothing.
	IDs        []models.DeliveryID
	ReceiverID models.ID
	Event      string
	Cause      models.Cause
	Replayed   *bool
	// Since and Until bound the time of failing. Until is not included.
	Since, Until time.Time
}

// HasConditions reports whether the filter can leave any dead letter out.
func (f DeadLetterFilter) HasConditions() bool {
	return f.IDs != nil || !f.ReceiverID.IsZero() || models.NormalizeEnum(f.Event) != "" || models.NormalizeEnum(string(f.Cause)) != "" ||
		f.Replayed != nil || !f.Since.IsZero() || !f.Until.IsZero()
}

// BuildQuery selects a site's matching dead letters, as l.
func (f DeadLetterFilter) BuildQuery(db *gorm.DB, siteID int64) (*gorm.DB, error) {
	return f.ApplyConditions(db.Table("postern.dead_letters AS l").Where("l.site_id = ?", siteID))
}

// ApplyConditions adds the filter's conditions to a query in which l is a dead letter.
func (f DeadLetterFilter) ApplyConditions(query *gorm.DB) (*gorm.DB, error) {
	if len(f.IDs) > models.MaxPageSize {
		return nil, models.InvalidField("ids", "too_many_ids", "A selection holds at most %d dead letters.", models.MaxPageSize)
	}
	if f.IDs != nil {
		query = query.Where("l.delivery_id = ANY (?)", database.IDArray[models.DeliveryID](f.IDs))
	}
	if !f.ReceiverID.IsZero() {
		query = query.Where("l.receiver_id = ?", f.ReceiverID)
	}
	query, err := filterByEventName(query, "l.event", f.Event)
	if err != nil {
		return nil, err
	}
	if cause := models.Cause(models.NormalizeEnum(string(f.Cause))); slices.Contains(models.Causes, cause) {
		query = query.Where("l.cause = ?", cause)
	} else if cause != "" {
		return nil, models.InvalidField("cause", "invalid_cause", "The cause must be one of %v.", models.Causes)
	}
	if f.Replayed != nil {
		query = query.Where("l.replayed = ?", *f.Replayed)
	}
	if !f.Since.IsZero() {
		query = query.Where("l.failed_at >= ?", f.Since)
	}
	if !f.Until.IsZero() {
		query = query.Where("l.failed_at < ?", f.Until)
	}
	return query, models.CheckPeriod(f.Since, f.Until)
}

// ListDeadLetterSummaries lists dead letters without their payloads.
func (s *Store) ListDeadLetterSummaries(ctx context.Context, site models.Site, filter DeadLetterFilter, paging models.Paging) (models.Page[DeadLetter], error) {
	query, err := filter.BuildQuery(s.db.WithContext(ctx), site.ID)
	if err != nil {
		return models.Page[DeadLetter]{}, err
	}
	query = query.Select(`l.delivery_id AS id, l.delivery_id, l.receiver_id, l.event_id, l.event, l.attempts, l.cause,
		l.last_error, l.last_error_code, l.last_status, l.failed_at, l.replayed,
		(SELECT d.url_id FROM postern.deliveries d WHERE d.site_id = l.site_id AND d.id = l.delivery_id),
		(SELECT d.erased FROM postern.deliveries d WHERE d.site_id = l.site_id AND d.id = l.delivery_id) AS is_erased,
		(SELECT d.state FROM postern.deliveries d WHERE d.site_id = l.site_id AND d.id = l.delivery_id),
		(SELECT octet_length(e.data) FROM postern.events e WHERE e.site_id = l.site_id AND e.id = l.event_id) AS size`)
	page, err := database.FindPage(query, paging, database.SortKey[DeadLetter]{TimeColumn: "l.failed_at", IDColumn: "l.delivery_id", GetCursor: getDeadLetterCursor})
	if err == nil {
		err = database.LoadURLs(s.db.WithContext(ctx), page.Items, func(l *DeadLetter) *models.ReceiverURL { return &l.URL })
	}
	return page, err
}

func getDeadLetterCursor(l DeadLetter) models.Cursor {
	return models.Cursor{Number: l.FailedAt.UnixMicro(), ID: models.ID(l.ID)}
}

// exportPageTimeout bounds each page, since the duration of an export depends on its reader.
const exportPageTimeout = 15 * time.Second

// IterateDeadLetters yields every match, with its payload, holding one page at a time.
func (s *Store) IterateDeadLetters(ctx context.Context, site models.Site, filter DeadLetterFilter) iter.Seq2[DeadLetter, error] {
	return func(yield func(DeadLetter, error) bool) {
		for next := new(""); next != nil; {
			var page models.Page[DeadLetter]
			err := s.db.RunHeavyRead(ctx, site.ID, func() (err error) {
				pageCtx, cancel := context.WithTimeout(ctx, exportPageTimeout)
				defer cancel()
				page, err = s.ListDeadLetters(pageCtx, site, filter, models.Paging{Cursor: *next, Limit: models.MaxPageSize})
				return err
			})
			if err != nil {
				yield(DeadLetter{}, err)
				return
			}
			for _, letter := range page.Items {
				if !yield(letter, nil) {
					return
				}
			}
			next = page.Next
		}
	}
}

// CountDeadLetters counts the matches, but no further than limit.
func (s *Store) CountDeadLetters(ctx context.Context, site models.Site, filter DeadLetterFilter, limit int) (count int64, err error) {
	db := s.db.WithContext(ctx)
	query, err := filter.BuildQuery(db, site.ID)
	if err != nil {
		return 0, err
	}
	err = db.Table("(?) matches", query.Select("1").Limit(limit)).Count(&count).Error
	return count, err
}

// MarkReplayed marks the matches that are not yet replayed, sends nothing, and returns their count.
func (s *Store) MarkReplayed(ctx context.Context, site models.Site, by models.Actor, filter DeadLetterFilter) (int64, error) {
	return s.changeDeadLetters(ctx, site, by, filter, "dead_letters.marked", func(matches *gorm.DB) *gorm.DB {
		return matches.Where("NOT l.replayed").Update("replayed", true)
	})
}

// ClearDeadLetters removes dead letters and returns how many. The history keeps their deliveries.
func (s *Store) ClearDeadLetters(ctx context.Context, site models.Site, by models.Actor, filter DeadLetterFilter) (int64, error) {
	return s.changeDeadLetters(ctx, site, by, filter, "dead_letters.cleared", func(matches *gorm.DB) *gorm.DB {
		return matches.Delete(&DeadLetter{})
	})
}

func (s *Store) changeDeadLetters(ctx context.Context, site models.Site, by models.Actor, filter DeadLetterFilter, action string, change func(*gorm.DB) *gorm.DB) (count int64, err error) {
	err = s.db.Transaction(ctx, func(tx *gorm.DB) error {
		matches, err := filter.BuildQuery(tx, site.ID)
		if err != nil {
			return err
		}
		changed := change(matches)
		if count = changed.RowsAffected; changed.Error != nil || count == 0 {
			return changed.Error
		}
		return audit.Record(tx, site, by, action, "", fmt.Sprint(count, " in all"))
	})
	return count, err
}
