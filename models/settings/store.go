// Package settings stores the installation's settings: the contracts on offer, the brand, and the origins that may
// embed the portal.
package settings

import (
	"context"
	"strings"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
	"postern/models/database"
)

// Store runs this package's queries.
type Store struct {
	db *database.DB
}

// NewStore returns a Store on db.
func NewStore(db *database.DB) *Store {
	return &Store{db: db}
}

// GetSettings returns the settings without Brand.Logo, which can be large. Brand.LogoHash tells whether there is one.
func (s *Store) GetSettings(ctx context.Context) (Settings, error) {
	return Load(s.db.WithContext(ctx))
}

// Load is GetSettings on db, which may be a transaction.
func Load(db *gorm.DB) (settings Settings, err error) {
	err = db.Omit("logo").Take(&settings).Error
	return settings, err
}

// GetSettingsWithLogo is GetSettings with Brand.Logo.
func (s *Store) GetSettingsWithLogo(ctx context.Context) (settings Settings, err error) {
	err = s.db.WithContext(ctx).Take(&settings).Error
	return settings, err
}

// UpdateSettings changes the fields that input gives, and returns the settings with the logo.
// If no field changes, nothing is written or audited.
func (s *Store) UpdateSettings(ctx context.Context, by models.Actor, input SettingsInput) (updated Settings, err error) {
	err = s.db.Transaction(ctx, func(tx *gorm.DB) error {
		var stored Settings
		if err := tx.Clauses(database.ForUpdate).Take(&stored).Error; err != nil {
			return err
		}
		if input.Version != 0 && input.Version != stored.Version {
			return models.NewError(models.Conflict, "settings_changed", "%s changed the settings after you opened them. Reload to see the changes.", stored.UpdatedBy).WithField("version")
		}
		updated = stored
		if err := updated.applyInput(input); err != nil {
			return err
		}
		changes := listChanges(stored, updated)
		if len(changes) == 0 {
			return nil
		}
		updated.Version, updated.UpdatedBy = stored.Version+1, by
		if err := tx.Select("*").Where("only_row").Updates(&updated).Error; err != nil {
			return err
		}
		return audit.RecordForInstallation(tx, by, audit.AuditEntry{Action: "settings.updated", Changes: changes})
	})
	return updated, err
}

// listChanges identifies a logo by its hash.
func listChanges(a, b Settings) []audit.AuditChange {
	return audit.FilterChanged(
		audit.Compare("default_contract", a.DefaultContract, b.DefaultContract),
		audit.Compare("contracts", strings.Join(a.Contracts, ", "), strings.Join(b.Contracts, ", ")),
		audit.Compare("brand.name", a.Brand.Name, b.Brand.Name),
		audit.Compare("brand.logo", a.Brand.LogoHash, b.Brand.LogoHash),
		audit.Compare("brand.accent_color", a.Brand.AccentColor, b.Brand.AccentColor),
		audit.Compare("portal_origins", strings.Join(a.PortalOrigins, ", "), strings.Join(b.PortalOrigins, ", ")),
	)
}
