package receivers

import (
	"gorm.io/gorm"

	"postern/models"
)

// updateFilterCost stores the cost that site has once the receiver's filter is newFilter. It refuses a cost that
// both rises and exceeds models.MaxFilterCost. The caller holds lockSite, and has not saved newFilter yet.
func updateFilterCost(tx *gorm.DB, site models.Site, receiverID models.ID, newFilter string) error {
	var cost struct{ Before, After int }
	err := tx.Raw(`SELECT postern.get_site_filter_cost(?) AS before, postern.get_site_filter_cost(?, ?, ?) AS after`,
		site.ID, site.ID, receiverID, newFilter).Scan(&cost).Error
	if err != nil {
		return err
	}
	if cost.After > max(cost.Before, models.MaxFilterCost) {
		return models.InvalidField("filter", "filter_cost_exceeded",
			"With this filter, the site's filters would cost %d, over the limit of %d. Remove filters, or compare top-level fields, which cost a tenth.",
			cost.After, models.MaxFilterCost)
	}
	return tx.Exec(`UPDATE postern.sites SET filter_cost = ? WHERE id = ?`, cost.After, site.ID).Error
}
