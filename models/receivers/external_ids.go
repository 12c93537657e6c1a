package receivers

import (
	"context"

	"gorm.io/gorm"

	"postern/models"
)

const maxExternalIDLength = 255

// PutReceiver sets the fields that input gives on the site's receiver with externalID, or creates that receiver.
// Concurrent calls run one after another. secret is empty unless isCreated.
func (s *Store) PutReceiver(ctx context.Context, site models.Site, by models.Actor, externalID string, input models.ReceiverInput) (receiver models.Receiver, secret string, isCreated bool, err error) {
	externalID, err = models.NormalizeLine("external_id", externalID, maxExternalIDLength)
	switch {
	case err != nil:
		return receiver, "", false, err
	case externalID == "":
		return receiver, "", false, models.InvalidField("external_id", "external_id_required", "The external_id must not be blank.")
	case input.ExternalID != nil && models.TrimInvisible(*input.ExternalID) != externalID:
		return receiver, "", false, models.InvalidField("external_id", "external_id_mismatch", "external_id names another receiver than the path does.")
	}
	input.ExternalID = &externalID
	err = s.db.RunInTransaction(ctx, func(ctx context.Context) (err error) {
		if err := lockSite(s.db.WithContext(ctx), site); err != nil {
			return err
		}
		if receiver, err = findByExternalID(s.db.WithContext(ctx), site, externalID); err != nil {
			return err
		}
		if isCreated = receiver.Version == 0; isCreated {
			receiver, secret, err = s.CreateReceiver(ctx, site, by, input)
		} else {
			receiver, err = s.UpdateReceiver(ctx, site, by, receiver.ID, receiver.Version, input)
		}
		return err
	})
	return receiver, secret, isCreated, err
}

// findByExternalID returns the id and version of a receiver, or the zero Receiver if there is none.
func findByExternalID(db *gorm.DB, site models.Site, externalID string) (receiver models.Receiver, err error) {
	err = db.Select("id", "version").Find(&receiver, "external_id = ? AND external_id <> '' AND site_id = ?", externalID, site.ID).Error
	return receiver, err
}

// checkExternalID normalises d.ExternalID, and returns an error if it is invalid or another receiver has it.
// The caller has locked the site.
func checkExternalID(tx *gorm.DB, site models.Site, d *draft) (err error) {
	if d.ExternalID, err = models.NormalizeLine("external_id", d.ExternalID, maxExternalIDLength); err != nil || d.ExternalID == "" {
		return err
	}
	holder, err := findByExternalID(tx, site, d.ExternalID)
	if err == nil && holder.Version != 0 && holder.ID != d.ID {
		return models.NewError(models.Conflict, "external_id_taken", "Another receiver of this site has the external_id %q.", d.ExternalID).WithField("external_id")
	}
	return err
}
