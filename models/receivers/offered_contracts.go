package receivers

import (
	"gorm.io/gorm"

	"postern/models"
	"postern/models/settings"
)

// resolveContract sets the contract of a new receiver's input: the one it names, or the installation's default.
// If that is not on offer, it sets the default, under which the other fields can be validated, and returns an error
// of kind Invalid.
func resolveContract(db *gorm.DB, site models.Site, input *models.ReceiverInput) error {
	current, err := settings.Load(db)
	if err != nil {
		return err
	}
	name, err := current.AdaptToSite(site).ResolveContract(input.Contract)
	if input.Contract = &name; err != nil {
		input.Secret = nil // the rules for a secret depend on the contract
	}
	return err
}
