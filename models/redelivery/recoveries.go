package redelivery

import (
	"context"
	"fmt"
	"time"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
	"postern/models/database"
	"postern/models/receivers"
)

// RecoveryKind selects the deliveries that a recovery sends.
type RecoveryKind string

// The kinds of recovery.
const (
	RecoverResend   RecoveryKind = "resend"   // a receiver's failed deliveries
	RecoverRetry    RecoveryKind = "retry"    // its pending deliveries that wait for their next attempt
	RecoverBackfill RecoveryKind = "backfill" // new deliveries of events that it never got
	RecoverReplay   RecoveryKind = "replay"   // its dead letters
)

// RecoveryState says whether a recovery has ended, and how.
type RecoveryState string

// The states of a recovery.
const (
	RecoveryRunning   RecoveryState = "running"
	RecoveryDone      RecoveryState = "done"
	RecoveryCancelled RecoveryState = "cancelled"
)

// Recovery sends many deliveries to one receiver, a few at a time, behind new events.
type Recovery struct {
	ID         models.ID          `json:"id"`
	SiteID     int64              `json:"-"`
	ReceiverID models.ID          `json:"receiver_id"`
	URL        models.ReceiverURL `json:"url" gorm:"column:url_id"`
	Kind       RecoveryKind       `json:"kind"`
	// Since and Until bound when the events were accepted or, for a replay, when they failed.
	Since  time.Time    `json:"since"`
	Until  time.Time    `json:"until"`
	Event  string       `json:"-"`
	Cause  models.Cause `json:"-"`
	Cursor models.ID    `json:"-" gorm:"column:cursor_id"`
	RecoveryOptions
	// Total is the count at the start, and Done is how many have been queued.
	Total int64         `json:"total"`
	Done  int64         `json:"done"`
	State RecoveryState `json:"state"`
	// Reason says why it was cancelled.
	Reason    string       `json:"reason,omitempty"`
	StartedBy models.Actor `json:"started_by"`
	CreatedAt time.Time    `json:"created_at"`
}

// RecoveryOptions add rows that a recovery leaves out by default.
type RecoveryOptions struct {
	IncludeDelivered bool `json:"include_delivered,omitempty" jsonschema:"For a backfill: also send events that were delivered to an earlier URL."`
	IncludeCancelled bool `json:"include_cancelled,omitempty" jsonschema:"Also send what was cancelled."`
}

// RecoveryPreview is a recovery that has not started.
type RecoveryPreview struct {
	Recovery
	// DeliveredCount and CancelledCount are what each option adds. Total includes them only if it is set.
	DeliveredCount, CancelledCount int64
}

// RecoveryInput describes a recovery of any kind but replay. A zero time leaves that end open.
type RecoveryInput struct {
	Kind         RecoveryKind
	ReceiverID   models.ID
	Since, Until time.Time
	RecoveryOptions
	// URL and URLID, if given, are the destination that was confirmed. It must still be the receiver's.
	// URLID is for callers who may not read the URL.
	URL   string
	URLID int32
}

func (s *Store) checkConfirmedURL(input RecoveryInput, receiver models.Receiver) error {
	fullURL, err := receiver.URL.Decrypt(s.db.SecretCipher, receiver.ID)
	if err == nil && (input.URL != "" && input.URL != fullURL || input.URLID != 0 && input.URLID != receiver.URL.ID) {
		return models.NewError(models.Conflict, "confirmed_url_changed", "The receiver's URL is no longer the one that was confirmed. Count again.").WithField("url")
	}
	return err
}

func newRecovery(db *gorm.DB, by models.Actor, receiver models.Receiver, kind RecoveryKind, since, until time.Time) (Recovery, error) {
	now, err := database.GetNow(db)
	if until.IsZero() || until.After(now) {
		until = now
	}
	return Recovery{
		ID: models.NewID(), SiteID: receiver.SiteID, ReceiverID: receiver.ID, URL: receiver.URL, Kind: kind,
		Since: since, Until: until, State: RecoveryRunning, StartedBy: by, CreatedAt: now,
	}, err
}

// PreviewRecovery returns the recovery that StartRecovery would start, with its count and destination.
func (s *Store) PreviewRecovery(ctx context.Context, site models.Site, by models.Actor, input RecoveryInput) (RecoveryPreview, error) {
	db := s.db.WithContext(ctx)
	if input.Kind != RecoverResend && input.Kind != RecoverRetry && input.Kind != RecoverBackfill {
		return RecoveryPreview{}, models.InvalidField("kind", "invalid_recovery_kind", "The kind must be resend, retry or backfill.")
	}
	if input.IncludeDelivered && input.Kind != RecoverBackfill {
		return RecoveryPreview{}, models.InvalidField("include_delivered", "include_delivered_needs_backfill", "include_delivered applies only to a backfill.")
	}
	if err := models.CheckPeriod(input.Since, input.Until); err != nil {
		return RecoveryPreview{}, err
	}
	receiver, err := receivers.FindReceiver(db, site, input.ReceiverID)
	if err != nil {
		return RecoveryPreview{}, err
	}
	if err := receiver.CheckDeliverable(receiver.URL); err != nil {
		return RecoveryPreview{}, err
	}
	if err := s.checkConfirmedURL(input, receiver); err != nil {
		return RecoveryPreview{}, err
	}
	recovery, err := newRecovery(db, by, receiver, input.Kind, input.Since, input.Until)
	if err != nil {
		return RecoveryPreview{}, err
	}
	recovery.RecoveryOptions = input.RecoveryOptions
	counts, err := s.countCandidates(ctx, recovery, receiver)
	for _, included := range recovery.listCategories() {
		recovery.Total += counts[included]
	}
	return RecoveryPreview{recovery, counts[categoryDelivered], counts[categoryCancelled]}, err
}

// StartRecovery starts the recovery that PreviewRecovery describes.
func (s *Store) StartRecovery(ctx context.Context, site models.Site, by models.Actor, input RecoveryInput) (Recovery, error) {
	preview, err := s.PreviewRecovery(ctx, site, by, input)
	recovery := preview.Recovery
	if err != nil {
		return recovery, err
	}
	err = s.db.Transaction(ctx, func(tx *gorm.DB) error {
		if err := tx.Create(&recovery).Error; err != nil {
			return err
		}
		detail := fmt.Sprintf("%d to %s", recovery.Total, recovery.URL)
		if recovery.IncludeDelivered {
			detail += ", including delivered"
		}
		if recovery.IncludeCancelled {
			detail += ", including cancelled"
		}
		return recovery.recordAudit(tx, by, "started", detail)
	})
	return recovery, err
}

func (r Recovery) recordAudit(tx *gorm.DB, by models.Actor, verb, detail string) error {
	receiver, err := receivers.FindReceiver(tx.Unscoped(), models.Site{ID: r.SiteID}, r.ReceiverID)
	if err != nil {
		return err
	}
	return audit.RecordForReceiver(tx, by, receiver, string(r.Kind)+"."+verb, detail)
}

// GetRecovery finds one of a site's recoveries.
func (s *Store) GetRecovery(ctx context.Context, site models.Site, id models.ID) (Recovery, error) {
	return findRecovery(s.db.WithContext(ctx), site, id)
}

func findRecovery(db *gorm.DB, site models.Site, id models.ID) (Recovery, error) {
	var recovery Recovery
	if err := db.Take(&recovery, "site_id = ? AND id = ?", site.ID, id).Error; err != nil {
		return recovery, database.OrNotFound(err, "recovery")
	}
	err := database.LoadURL(db, &recovery.URL)
	return recovery, err
}

// ListRecoveries lists a site's recoveries: all, or one receiver's.
func (s *Store) ListRecoveries(ctx context.Context, site models.Site, receiverID models.ID, paging models.Paging) (models.Page[Recovery], error) {
	page, err := database.FindPage(s.db.WithContext(ctx).Where(&Recovery{SiteID: site.ID, ReceiverID: receiverID}), paging, database.SortKey[Recovery]{
		TimeColumn: "created_at", IDColumn: "id",
		GetCursor: func(r Recovery) models.Cursor { return models.Cursor{Number: r.CreatedAt.UnixMicro(), ID: r.ID} },
	})
	if err == nil {
		err = database.LoadURLs(s.db.WithContext(ctx), page.Items, func(r *Recovery) *models.ReceiverURL { return &r.URL })
	}
	return page, err
}

// CancelRecovery stops a recovery. Deliveries that it has already enqueued are still sent.
func (s *Store) CancelRecovery(ctx context.Context, site models.Site, by models.Actor, id models.ID) (recovery Recovery, err error) {
	err = s.db.Transaction(ctx, func(tx *gorm.DB) error {
		if recovery, err = findRecovery(tx.Clauses(database.ForUpdate), site, id); err != nil {
			return err
		}
		if recovery.State != RecoveryRunning {
			return models.NewError(models.Conflict, "recovery_not_running", "This recovery is already done or cancelled.")
		}
		recovery.State, recovery.Reason = RecoveryCancelled, "Cancelled by "+string(by)+"."
		if err := tx.Save(&recovery).Error; err != nil {
			return err
		}
		detail := fmt.Sprintf("after %d of %d", recovery.Done, recovery.Total)
		return recovery.recordAudit(tx, by, "cancelled", detail)
	})
	return recovery, err
}
