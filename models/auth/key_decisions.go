package auth

import (
	"context"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
)

// KeyDecision says what happens to a manage key when the admin who created it is removed or demoted.
// There is no default: the former admin may hold a copy of the key, and an application may emit with it.
type KeyDecision string

// The decisions.
const (
	DecisionKeep   KeyDecision = "keep"
	DecisionRevoke KeyDecision = "revoke"
)

// KeyDecisions maps key IDs to decisions.
type KeyDecisions map[int64]KeyDecision

// ErrKeyDecisionRequired means that KeyDecisions lacks a key. Nothing was changed.
var ErrKeyDecisionRequired = models.NewError(models.Invalid, "key_decision_required", "Choose keep or revoke for each manage key that this admin created.")

// ListManageKeys lists the site's manage keys that member created, newest first.
func (s *Store) ListManageKeys(ctx context.Context, site models.Site, member Member) ([]APIKey, error) {
	return listManageKeys(s.db.WithContext(ctx).Where("site_id = ?", site.ID), member.Email)
}

func listManageKeys(query *gorm.DB, creatorEmail string) (keys []APIKey, err error) {
	err = query.Order("id DESC").Find(&keys, "scope = ? AND created_by = ?", ScopeManage, creatorEmail).Error
	return keys, err
}

// applyKeyDecisions requires each of keys to belong to a site.
func applyKeyDecisions(tx *gorm.DB, by models.Actor, keys []APIKey, decisions KeyDecisions) (err error) {
	for _, key := range keys {
		site := models.Site{ID: *key.SiteID}
		switch decisions[key.ID] {
		case DecisionKeep:
			err = audit.Record(tx, site, by, "key.kept", key.Label(), "created by "+string(key.CreatedBy))
		case DecisionRevoke:
			err = revokeSiteKey(tx, site, by, key.ID)
		default:
			err = ErrKeyDecisionRequired
		}
		if err != nil {
			return err
		}
	}
	return nil
}
