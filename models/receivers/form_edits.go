package receivers

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
)

// SaveSettings is UpdateReceiver for a form, whose input has neither Enabled nor Paused. It conflicts only with a
// later change of another field, so pausing, disabling and rotating the secret do not invalidate an open form.
func (s *Store) SaveSettings(ctx context.Context, site models.Site, by models.Actor, id models.ID, version int, input models.ReceiverInput) (models.Receiver, error) {
	return s.editReceiver(ctx, site, by, id, func(tx *gorm.DB, d *draft) error {
		if version < max(d.SettingsVersion, 1) || version > d.Version {
			updatedBy, _ := d.GetSettingsUpdate()
			return models.CheckVersion("receiver", updatedBy, d.Version, version)
		}
		return s.applyUpdate(tx, site, by, d, input)
	})
}

// recordSettingsUpdate marks the version that is about to be saved, unless changes has only enabled and paused.
func (d *draft) recordSettingsUpdate(by models.Actor, changes []audit.AuditChange) {
	if slices.ContainsFunc(changes, func(c audit.AuditChange) bool { return c.Field != "enabled" && c.Field != "paused" }) {
		d.SettingsVersion, d.SettingsUpdatedBy, d.SettingsUpdatedAt = d.Version+1, by, new(models.GetDatabaseTime())
	}
}

// ValidateReceiver returns the validation errors of saving input to the receiver id, or to a new one if id is zero.
// It saves nothing.
func (s *Store) ValidateReceiver(ctx context.Context, site models.Site, id models.ID, input models.ReceiverInput) error {
	err := s.db.Transaction(ctx, func(tx *gorm.DB) (err error) {
		var d draft
		if id.IsZero() {
			if err = resolveContract(tx, site, &input); err == nil {
				d, err = newDraft(site, input)
			}
		} else {
			d, err = s.loadDraft(tx, site, id)
		}
		if err == nil {
			err = s.applyAndValidate(tx, site, &d, input)
		}
		return cmp.Or(err, errUnchanged) // rolls back the filter's cost
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}
