package erasure

import (
	"context"
	"time"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
	"postern/models/database"
)

// State is the phase of an Erasure.
type State string

// The states of an Erasure, in order.
const (
	Counting State = "counting"
	Erasing  State = "erasing"
	Done     State = "done"
)

// States lists every State.
var States = []State{Counting, Erasing, Done}

// Erasure erases the events that match Criteria and were accepted before it started.
type Erasure struct {
	// SiteID is 0 for all sites.
	SiteID int64 `json:"-" gorm:"primaryKey;autoIncrement:false"`
	// ID sorts after the IDs of those events, and before later ones.
	ID    models.ID `json:"id" gorm:"primaryKey"`
	State State     `json:"state"`
	ErasureCount
	Done       int64        `json:"done" jsonschema:"How many of total are erased."`
	StartedBy  models.Actor `json:"started_by"`
	CreatedAt  time.Time    `json:"created_at"`
	FinishedAt *time.Time   `json:"finished_at"`
	// Criteria are emptied when counting ends.
	Criteria Criteria `json:"-" gorm:"embedded"`
	Cursor   eventKey `json:"-" gorm:"embedded;embeddedPrefix:cursor_"`
}

func newErasure(db *gorm.DB, site models.Site, by models.Actor, criteria Criteria) (Erasure, error) {
	if err := criteria.validate(); err != nil {
		return Erasure{}, err
	}
	var e Erasure
	err := db.Raw(`
		SELECT postern.new_event_id(CAST(extract(epoch FROM created_at) * 1000000 AS bigint)) AS id, created_at
		FROM clock_timestamp() created_at`).Scan(&e).Error
	e.SiteID, e.State, e.StartedBy, e.Criteria, e.UnreadableEvents = site.ID, Counting, by, criteria, []EventReference{}
	return e, err
}

// EraseEvent erases one event. Repeating it changes nothing.
func (s *Store) EraseEvent(ctx context.Context, site models.Site, by models.Actor, id models.ID) error {
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		erasedCount, err := eraseEvents(tx, site.ID, []models.ID{id})
		if err != nil {
			return err
		}
		if erasedCount == 0 {
			return database.OrNotFound(tx.Select("id").Take(&models.Event{}, "site_id = ? AND id = ?", site.ID, id).Error, "event")
		}
		return audit.Record(tx, site, by, "event.erased", id.String(), "")
	})
}

func eraseEvents(tx *gorm.DB, siteID int64, ids database.IDArray[models.ID]) (erasedCount int, err error) {
	err = tx.Raw(`SELECT postern.erase_events(?, ?)`, siteID, ids).Scan(&erasedCount).Error
	return erasedCount, err
}

// StartErasure stores an erasure, which AdvanceErasures then runs. Here and below, the zero Site means all sites.
func (s *Store) StartErasure(ctx context.Context, site models.Site, by models.Actor, criteria Criteria) (e Erasure, err error) {
	err = s.db.Transaction(ctx, func(tx *gorm.DB) error {
		if e, err = newErasure(tx, site, by, criteria); err != nil {
			return err
		}
		if err := tx.Create(&e).Error; err != nil || site.ID == 0 {
			return err
		}
		return e.recordAudit(tx, site.ID)
	})
	return e, err
}

func (e *Erasure) recordAudit(tx *gorm.DB, siteID int64) error {
	return audit.Record(tx, models.Site{ID: siteID}, e.StartedBy, "erasure.started", e.ID.String(), "")
}

// GetErasure finds an erasure that was started for site.
func (s *Store) GetErasure(ctx context.Context, site models.Site, id models.ID) (Erasure, error) {
	var e Erasure
	err := s.db.WithContext(ctx).Take(&e, "site_id = ? AND id = ?", site.ID, id).Error
	return e, database.OrNotFound(err, "erasure")
}

// ListErasures lists the erasures that were started for site, newest first.
func (s *Store) ListErasures(ctx context.Context, site models.Site, paging models.Paging) (page models.Page[Erasure], err error) {
	key := database.SortKey[Erasure]{IDColumn: "id", GetCursor: func(e Erasure) models.Cursor { return models.Cursor{ID: e.ID} }}
	err = s.db.RunPlannedRead(ctx, func(tx *gorm.DB) error {
		page, err = database.FindPage(tx.Where("site_id = ?", site.ID), paging, key)
		return err
	})
	return page, err
}
