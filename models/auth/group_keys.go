package auth

import (
	"slices"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
)

// listAdministeredKeys lists the keys that user created on the sites where user is an admin now.
func listAdministeredKeys(tx *gorm.DB, user User) (keys []APIKey, err error) {
	err = tx.Order("id").Find(&keys, `created_by = ? AND site_id IS NOT NULL AND (
		EXISTS (SELECT FROM postern.users WHERE id = ? AND `+isOwnerSQL+`)
		OR site_id IN (SELECT site_id FROM postern.members WHERE user_id = ? AND role = 'admin'))`, user.Email, user.ID, user.ID).Error
	return keys, err
}

// adjustKeyScopes follows a change of user's roles from groups, before which listAdministeredKeys returned previousKeys.
// Nobody is present to make a KeyDecision, and revoking a key could lose an application's events. So a manage key has
// ScopeEmit from when its creator stops being an admin of its site until they are one again.
func adjustKeyScopes(tx *gorm.DB, user User, previousKeys []APIKey) error {
	currentKeys, err := listAdministeredKeys(tx, user)
	if err != nil {
		return err
	}
	for _, key := range previousKeys {
		if key.Scope == ScopeManage && !slices.ContainsFunc(currentKeys, func(current APIKey) bool { return current.ID == key.ID }) {
			if err := reduceKeyScope(tx, key); err != nil {
				return err
			}
		}
	}
	for _, key := range currentKeys {
		if key.ScopeReduced {
			if err := setKeyScope(tx, key, ScopeManage, "key.restored"); err != nil {
				return err
			}
		}
	}
	return nil
}

// reduceKeyScope also ends the key's portal links and sessions, which may have the role admin.
func reduceKeyScope(tx *gorm.DB, key APIKey) error {
	if err := setKeyScope(tx, key, ScopeEmit, "key.reduced"); err != nil {
		return err
	}
	if err := tx.Delete(&Link{}, "api_key_id = ?", key.ID).Error; err != nil {
		return err
	}
	return tx.Delete(&Session{}, "api_key_id = ?", key.ID).Error
}

func setKeyScope(tx *gorm.DB, key APIKey, scope Scope, auditAction string) error {
	err := tx.Exec(`UPDATE postern.api_keys SET scope = ?, scope_reduced = ? WHERE id = ?`, scope, scope == ScopeEmit, key.ID).Error
	if err != nil {
		return err
	}
	return audit.Record(tx, models.Site{ID: *key.SiteID}, models.Automatic, auditAction, key.Label(), "created by "+string(key.CreatedBy))
}
