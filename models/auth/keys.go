package auth

import (
	"cmp"
	"context"
	"strings"
	"time"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
	"postern/models/database"
)

// Scope is what an API key may do.
type Scope string

// The scopes.
const (
	ScopeEmit   Scope = "emit"   // sends events
	ScopeManage Scope = "manage" // everything, emit included
)

// Includes reports whether the scope has every permission of the other.
func (s Scope) Includes(required Scope) bool { return s == required || s == ScopeManage }

// keyPrefix lets people and secret scanners recognise a key.
const keyPrefix = "postern_"

// keyActorPrefix precedes a key's label in a models.Actor. An email address has no space.
const keyActorPrefix = "key "

// APIKey authenticates a program to one site, or to all sites.
type APIKey struct {
	ID int64
	// SiteID is nil for a key to all sites.
	SiteID *int64
	Scope  Scope
	// ScopeReduced marks a key that was created with ScopeManage: see adjustKeyScopes.
	ScopeReduced bool
	Name         string
	TokenHash    []byte `json:"-"`
	// Hint is the key's last four characters.
	Hint       string
	CreatedBy  models.Actor
	CreatedAt  time.Time
	LastUsedAt *time.Time
	// Token is the key itself, known only when it is created.
	Token string `gorm:"-" json:"-"`
}

// Label identifies a key: "Website …k7qa".
func (k APIKey) Label() string { return strings.TrimSpace(k.Name + " …" + k.Hint) }

// CreateKey creates a key to one site. The name is optional.
func (s *Store) CreateKey(ctx context.Context, site models.Site, by models.Actor, name string, scope Scope) (APIKey, error) {
	key, err := newKey(by, name, scope)
	if err = cmp.Or(site.CheckAccessGrantable(), err); err != nil {
		return APIKey{}, err
	}
	key.SiteID = &site.ID
	err = s.db.Transaction(ctx, func(tx *gorm.DB) error {
		if err := checkStillAdmin(tx, site, by); err != nil {
			return err
		}
		if err := tx.Create(&key).Error; err != nil {
			return err
		}
		return audit.Record(tx, site, by, "key.created", key.Label(), "scope "+string(key.Scope))
	})
	return key, err
}

// CreateAllSitesKey creates a key that acts in any site and, with ScopeManage, creates and deletes sites.
func (s *Store) CreateAllSitesKey(ctx context.Context, by models.Actor, name string, scope Scope) (APIKey, error) {
	key, err := newKey(by, name, scope)
	if err != nil {
		return APIKey{}, err
	}
	err = s.db.WithContext(ctx).Create(&key).Error
	return key, err
}

func newKey(by models.Actor, name string, scope Scope) (APIKey, error) {
	name, err := normalizeLabel("name", name)
	if scope = Scope(strings.ToLower(models.TrimInvisible(string(scope)))); scope != ScopeEmit && scope != ScopeManage {
		return APIKey{}, models.JoinErrors(models.InvalidField("scope", "invalid_scope", "The scope must be emit or manage."), err)
	}
	token := keyPrefix + newToken() + newToken()[:4] // the hint reveals these four
	return APIKey{Scope: scope, Name: name, Token: token, TokenHash: hashToken(token), Hint: token[len(token)-4:], CreatedBy: by}, err
}

// ListKeys lists a site's keys, newest first.
func (s *Store) ListKeys(ctx context.Context, site models.Site) (keys []APIKey, err error) {
	err = s.db.WithContext(ctx).Order("id DESC").Find(&keys, "site_id = ?", site.ID).Error
	return keys, err
}

// ListKeyPage returns one page of ListKeys.
func (s *Store) ListKeyPage(ctx context.Context, site models.Site, paging models.Paging) (models.Page[APIKey], error) {
	return database.FindPage(s.db.WithContext(ctx).Where("site_id = ?", site.ID), paging,
		database.SortKey[APIKey]{NumberColumn: "id", GetCursor: func(key APIKey) models.Cursor { return models.Cursor{Number: key.ID} }})
}

// ListAllSitesKeys lists the keys to all sites, newest first.
func (s *Store) ListAllSitesKeys(ctx context.Context) (keys []APIKey, err error) {
	err = s.db.WithContext(ctx).Order("id DESC").Find(&keys, "site_id IS NULL").Error
	return keys, err
}

// HasKey reports whether the key with that id has not been revoked.
func (s *Store) HasKey(ctx context.Context, id int64) (exists bool, err error) {
	err = s.db.WithContext(ctx).Raw(`SELECT EXISTS (SELECT FROM postern.api_keys WHERE id = ?)`, id).Scan(&exists).Error
	return exists, err
}

var errKeyRevoked = models.NewError(models.NotFound, "key_already_revoked", "That key has been revoked already.")

// RevokeKey deletes one of a site's keys, with the portal links and sessions that it created. The key stops
// working on this replica at once, and on others within keyCacheLifetime.
func (s *Store) RevokeKey(ctx context.Context, site models.Site, by models.Actor, id int64) error {
	defer s.keys.invalidate()
	return s.db.Transaction(ctx, func(tx *gorm.DB) error { return revokeSiteKey(tx, site, by, id) })
}

// RevokeAllSitesKey is RevokeKey for a key to all sites.
func (s *Store) RevokeAllSitesKey(ctx context.Context, id int64) error {
	defer s.keys.invalidate()
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		_, err := deleteKey(tx, nil, id)
		return err
	})
}

func revokeSiteKey(tx *gorm.DB, site models.Site, by models.Actor, id int64) error {
	key, err := deleteKey(tx, &site.ID, id)
	if err != nil {
		return err
	}
	return audit.Record(tx, site, by, "key.revoked", key.Label(), "")
}

// deleteKey deletes a key of that site or, if siteID is nil, a key to all sites. Foreign keys delete its portal
// links and sessions. Those with no recorded key, as from 0.1.0, are deleted too if this key could have created them.
func deleteKey(tx *gorm.DB, siteID *int64, id int64) (key APIKey, err error) {
	deleted := tx.Raw(`DELETE FROM postern.api_keys WHERE id = $1 AND site_id IS NOT DISTINCT FROM $2 RETURNING name, hint, scope`, id, siteID).Scan(&key)
	if err := database.OrIfNoRows(deleted, errKeyRevoked); err != nil || key.Scope != ScopeManage {
		return key, err
	}
	const unattributedSQL = `api_key_id IS NULL AND site_id = coalesce(?, site_id)`
	if err := tx.Delete(&Link{}, "kind = ? AND "+unattributedSQL, PortalLink, siteID).Error; err != nil {
		return key, err
	}
	return key, tx.Delete(&Session{}, unattributedSQL, siteID).Error
}
