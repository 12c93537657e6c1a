package receivers

import (
	"cmp"
	"context"
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"postern/models"
	"postern/models/audit"
	"postern/models/database"
)

// CreateReceiver adds a receiver. It also returns the secret, which is never shown again.
func (s *Store) CreateReceiver(ctx context.Context, site models.Site, by models.Actor, input models.ReceiverInput) (models.Receiver, string, error) {
	contractErr := resolveContract(s.db.WithContext(ctx), site, &input)
	if contractErr != nil && !models.IsKind(contractErr, models.Invalid) {
		return models.Receiver{}, "", contractErr
	}
	draft, err := newDraft(site, input)
	if err != nil {
		return models.Receiver{}, "", err
	}
	err = s.db.Transaction(ctx, func(tx *gorm.DB) error {
		if err := lockSite(tx, site); err != nil {
			return err
		}
		if err := models.JoinErrors(contractErr, s.applyAndValidate(tx, site, &draft, input)); err != nil {
			return err
		}
		if err := checkReceiverLimit(tx, site); err != nil {
			return err
		}
		if err := s.saveDraft(tx, by, &draft); err != nil {
			return err
		}
		return audit.RecordForReceiver(tx, by, draft.Receiver, "receiver.created", draft.URL.String())
	})
	return draft.Receiver, draft.Secret, err
}

// lockSite serialises the changes to a site's receivers, for the limits on their number and filter cost.
// Take it before any receiver's lock, as deleting a site does.
func lockSite(tx *gorm.DB, site models.Site) error {
	return database.OrNotFound(tx.Clauses(clause.Locking{Strength: "NO KEY UPDATE"}).Take(&site).Error, "site")
}

// checkReceiverLimit reads the limit again, under the site's lock: the caller's copy of site may be stale.
func checkReceiverLimit(tx *gorm.DB, site models.Site) error {
	if err := tx.Take(&site).Error; err != nil {
		return err
	}
	var count int64
	if err := tx.Model(&models.Receiver{}).Where("site_id = ?", site.ID).Count(&count).Error; err != nil {
		return err
	}
	if limit := cmp.Or(site.MaxReceivers, models.MaxReceivers); count >= int64(limit) {
		return models.NewError(models.Invalid, "too_many_receivers", "This site has reached its limit on receivers, which is %d.", limit)
	}
	return nil
}

// UpdateReceiver changes the fields that are given, unless someone has saved since that version.
// If no field changes, neither does the version.
func (s *Store) UpdateReceiver(ctx context.Context, site models.Site, by models.Actor, id models.ID, version int, input models.ReceiverInput) (models.Receiver, error) {
	return s.editReceiver(ctx, site, by, id, func(tx *gorm.DB, d *draft) error {
		if err := models.CheckVersion("receiver", d.UpdatedBy, d.Version, version); err != nil {
			return err
		}
		return s.applyUpdate(tx, site, by, d, input)
	})
}

// applyUpdate validates input, applies it to d and audits it. It returns errUnchanged if no field changes.
func (s *Store) applyUpdate(tx *gorm.DB, site models.Site, by models.Actor, d *draft, input models.ReceiverInput) error {
	before := *d
	if err := s.applyAndValidate(tx, site, d, input); err != nil {
		return err
	}
	changes := listChanges(before, *d)
	if len(changes) == 0 {
		*d = before
		return errUnchanged
	}
	if err := resetDeliveryState(tx, before, *d); err != nil {
		return err
	}
	d.recordSettingsUpdate(by, changes)
	return audit.RecordForReceiver(tx, by, d.Receiver, getUpdateAction(changes), strings.Join(audit.ListFieldNames(changes), ", "), changes...)
}

// ListChangedFields names the fields, by their API names, that saving the input would change.
func (s *Store) ListChangedFields(ctx context.Context, site models.Site, id models.ID, input models.ReceiverInput) ([]string, error) {
	db := s.db.WithContext(ctx)
	stored, err := s.loadDraft(db, site, id)
	if err != nil {
		return nil, err
	}
	input.Contract = nil // it never changes, and an unknown one has no validation rules
	submitted := stored
	submitted.applyInput(input)
	_ = submitted.normalizeAndValidate() // what is invalid differs from what is stored, and is reported as such
	return audit.ListFieldNames(listChanges(stored, submitted)), nil
}

// DeleteReceiver erases a receiver's credentials and keeps its history. Pending deliveries fail when they are due.
func (s *Store) DeleteReceiver(ctx context.Context, site models.Site, by models.Actor, id models.ID) error {
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		if err := lockSite(tx, site); err != nil {
			return err
		}
		receiver, err := FindReceiver(tx.Clauses(database.ForUpdate), site, id)
		if err != nil {
			return err
		}
		if err := updateFilterCost(tx, site, id, ""); err != nil {
			return err
		}
		if err := tx.Exec(deleteReceivers+` AND id = ?`, by, id).Error; err != nil {
			return err
		}
		return audit.RecordForReceiver(tx, by, receiver, "receiver.deleted", receiver.URL.String())
	})
}

// GetReceiver finds one of a site's receivers.
func (s *Store) GetReceiver(ctx context.Context, site models.Site, id models.ID) (models.Receiver, error) {
	return FindReceiver(s.db.WithContext(ctx), site, id)
}

// GetReceiverIncludingDeleted is GetReceiver for the history, which outlives receivers.
func (s *Store) GetReceiverIncludingDeleted(ctx context.Context, site models.Site, id models.ID) (models.Receiver, error) {
	return FindReceiver(s.db.WithContext(ctx).Unscoped(), site, id)
}

// FindReceiver is GetReceiver on db, which may be a transaction.
func FindReceiver(db *gorm.DB, site models.Site, id models.ID) (models.Receiver, error) {
	var receiver models.Receiver
	if err := db.Take(&receiver, "site_id = ? AND id = ?", site.ID, id).Error; err != nil {
		return receiver, database.OrNotFound(err, "receiver")
	}
	err := database.LoadURL(db, &receiver.URL)
	return receiver, err
}

// ListReceivers lists a site's receivers: all of them, or those that are enabled or not.
func (s *Store) ListReceivers(ctx context.Context, site models.Site, enabled *bool, paging models.Paging) (models.Page[models.Receiver], error) {
	below, limit, err := paging.Resolve()
	if err != nil {
		return models.Page[models.Receiver]{}, err
	}
	query := s.db.WithContext(ctx).Where("site_id = ? AND (created_at, id) < (?, ?)", site.ID, time.UnixMicro(below.Number), below.ID)
	if enabled != nil {
		query = query.Where("enabled = ?", *enabled)
	}
	var receivers []models.Receiver
	err = query.Order("created_at DESC, id DESC").Limit(limit + 1).Find(&receivers).Error
	if err == nil {
		err = database.LoadReceiverURLs(query, receivers)
	}
	return models.NewPage(receivers, limit, func(r models.Receiver) models.Cursor { return models.Cursor{Number: r.CreatedAt.UnixMicro(), ID: r.ID} }), err
}

const deleteReceivers = `
	UPDATE postern.receivers
	SET deleted_at = now(), updated_at = now(), updated_by = ?, enabled = false, encrypted_credentials = NULL, version = version + 1
	WHERE deleted_at IS NULL`

// DeleteAll deletes every receiver of site.
func DeleteAll(tx *gorm.DB, site models.Site) error {
	return tx.Exec(deleteReceivers+` AND site_id = ?`, models.Automatic, site.ID).Error
}
