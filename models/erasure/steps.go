package erasure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"postern/models"
	"postern/models/database"
)

const (
	stepTimeout = time.Minute
	// stepEventCount is how many events one transaction erases.
	stepEventCount = 50
)

type erasureKey struct {
	SiteID int64
	ID     models.ID
}

// AdvanceErasures runs steps of the unfinished erasures in rotation, until all have finished. It leaves one that
// fails, or that another replica is running, to the next call.
func (s *Store) AdvanceErasures(ctx context.Context) (err error) {
	var skipped []erasureKey
	for hasProgressed := true; hasProgressed; {
		keys, listErr := database.QueryJob(ctx, s.db, pgx.RowToStructByPos[erasureKey],
			`SELECT site_id, id FROM postern.erasures WHERE finished_at IS NULL ORDER BY finished_at`)
		err, hasProgressed = errors.Join(err, listErr), false
		for _, key := range keys {
			if slices.Contains(skipped, key) {
				continue
			}
			hasRun, stepErr := s.runStep(ctx, key)
			if stepErr != nil {
				err, skipped = errors.Join(err, fmt.Errorf("erasure %s: %w", key.ID, stepErr)), append(skipped, key)
			}
			hasProgressed = hasProgressed || hasRun
		}
	}
	return err
}

// runStep advances one erasure in one transaction, unless another process has locked it.
func (s *Store) runStep(ctx context.Context, key erasureKey) (hasRun bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	err = s.db.RunHeavyRead(ctx, key.SiteID, func() error {
		return s.db.RunJobTransaction(ctx, func(tx *gorm.DB) error {
			var e Erasure
			locked := tx.Clauses(clause.Locking{Strength: clause.LockingStrengthUpdate, Options: clause.LockingOptionsSkipLocked}).
				Find(&e, "site_id = ? AND id = ?", key.SiteID, key.ID)
			if hasRun = locked.RowsAffected > 0 && e.State != Done; !hasRun {
				return locked.Error
			}
			step := e.eraseNextMatches
			if e.State == Counting {
				step = e.countNextWindow
			}
			if err := step(tx); err != nil {
				return err
			}
			return tx.Select("*").Where("site_id = ?", e.SiteID).Updates(&e).Error
		})
	})
	return hasRun, err
}

func (e *Erasure) countNextWindow(tx *gorm.DB) error {
	matches, isLast, err := e.scanWindow(tx)
	if isLast {
		e.State, e.Criteria, e.Cursor = Erasing, Criteria{}, eventKey{SiteID: e.SiteID}
	}
	if err != nil || len(matches) == 0 {
		return err
	}
	type erasureMatch struct {
		ErasureID models.ID
		Key       eventKey `gorm:"embedded"`
	}
	rows := make([]erasureMatch, len(matches))
	for i, key := range matches {
		rows[i] = erasureMatch{e.ID, key}
	}
	return tx.Create(&rows).Error
}

// eraseNextMatches erases the next matches of one site. A match that has been pruned or erased since counts as done.
func (e *Erasure) eraseNextMatches(tx *gorm.DB) error {
	var keys []eventKey
	err := tx.Raw(`
		WITH next_matches AS (
			SELECT ctid, site_id FROM postern.erasure_matches WHERE erasure_id = ? AND (site_id, event_id) > (?, ?) ORDER BY site_id, event_id LIMIT ?
		), deleted AS (
			DELETE FROM postern.erasure_matches WHERE ctid = ANY (ARRAY(SELECT ctid FROM next_matches WHERE site_id = (SELECT min(site_id) FROM next_matches)))
			RETURNING site_id, event_id)
		SELECT site_id, event_id FROM deleted ORDER BY event_id`, e.ID, e.Cursor.SiteID, e.Cursor.EventID, stepEventCount).Scan(&keys).Error
	if err != nil {
		return err
	}
	if len(keys) == 0 {
		now, err := database.GetNow(tx)
		e.State, e.FinishedAt = Done, &now
		return err
	}
	ids := make([]models.ID, len(keys))
	for i, key := range keys {
		ids[i] = key.EventID
	}
	siteID, isNewSite := keys[0].SiteID, keys[0].SiteID != e.Cursor.SiteID
	e.Cursor, e.Done = keys[len(keys)-1], e.Done+int64(len(keys))
	if _, err := eraseEvents(tx, siteID, ids); err != nil || !isNewSite {
		return err
	}
	// An erasure of all sites is recorded in each site that it changes, unless that has been purged.
	var site models.Site
	if found := tx.Unscoped().Select("id").Find(&site, "id = ?", siteID); found.RowsAffected == 0 {
		return found.Error
	}
	return e.recordAudit(tx, siteID)
}
