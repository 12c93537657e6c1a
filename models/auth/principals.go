package auth

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/database"
)

// Conditions on a row of postern.users.
const (
	isOwnerSQL    = `(owner OR group_role = 'owner')`
	isObserverSQL = `(observer OR group_role = 'observer')`
)

// Principal is someone signed in to the pages: a user, or a portal link's guest, who has no account.
type Principal struct {
	SessionID models.ID
	// Name is a user's email address, or a guest's display name.
	Name   string
	UserID int64
	// Owner and Observer include a role from a group.
	Owner, Observer bool

	PortalSiteID int64
	PortalRole   models.Role
	PortalOptions
}

// HasAccount is false for a portal link's guest.
func (p Principal) HasAccount() bool { return p.UserID != 0 }

// CanObserve reports whether the principal may read the pages that cover all sites.
func (p Principal) CanObserve() bool { return p.Owner || p.Observer }

// Actor marks a guest as one, so that a display name cannot pass for a user or a key.
func (p Principal) Actor() models.Actor {
	if p.HasAccount() {
		return models.Actor(p.Name)
	}
	return models.Actor(p.Name + guestSuffix)
}

const guestSuffix = " (portal)"

// DescribeActor returns actor as this principal may see it. A guest sees no member's address and no key's label.
func (p Principal) DescribeActor(actor models.Actor) string {
	isGuest := strings.HasSuffix(string(actor), guestSuffix)
	switch {
	case p.HasAccount() || isGuest || actor == models.Automatic || actor == models.CommandLine:
		return string(actor)
	case strings.HasPrefix(string(actor), keyActorPrefix):
		return "an API key"
	}
	return "a member"
}

// GetPrincipal returns the principal of a session token.
func (s *Store) GetPrincipal(ctx context.Context, token string) (Principal, error) {
	var principal Principal
	found := s.db.WithContext(ctx).Raw(`
		SELECT i.id AS session_id, i.name, i.user_id, `+isOwnerSQL+` AS owner, `+isObserverSQL+` AS observer,
		       i.site_id AS portal_site_id, i.role AS portal_role, i.return_url, i.locale, i.embed
		FROM postern.sessions i LEFT JOIN postern.users u ON u.id = i.user_id
		WHERE i.token_hash = $1 AND i.expires_at > now()`, hashToken(token)).Scan(&principal)
	return principal, database.OrIfNoRows(found, ErrSessionRequired)
}

// ErrSessionRequired is the error for a missing, expired or revoked session.
var ErrSessionRequired = models.NewError(models.Unauthorized, "session_required", "You are signed out. Sign in again to go on.")

var errSiteNotAccessible = models.NewError(models.NotFound, "site_not_accessible", "There is no such site, or you are not a member of it.")

// AuthorizeSite finds a site and the principal's role there. To an outsider, a site that exists looks like one that does not.
func (s *Store) AuthorizeSite(ctx context.Context, principal Principal, slug string) (models.Site, models.Role, error) {
	var site models.Site
	slug = models.NormalizeSlug(slug)
	found := s.queryAccessibleSites(ctx, principal).Find(&site, "lower(slug) = ?", strings.ToLower(slug))
	if err := cmp.Or(database.OrIfNoRows(found, errSiteNotAccessible), site.CheckSlugCase(slug)); err != nil {
		return models.Site{}, "", err
	}
	switch {
	case principal.Owner:
		return site, models.Admin, nil
	case !principal.HasAccount():
		return site, principal.PortalRole, nil
	}
	var member Member
	err := queryMembers(s.db.WithContext(ctx), site).Take(&member, "user_id = ?", principal.UserID).Error
	if principal.Observer && errors.Is(err, gorm.ErrRecordNotFound) {
		return site, models.Viewer, nil
	}
	return site, member.Role, database.OrNotFound(err, "site")
}

// ListAccessibleSites lists the principal's sites whose slug or name contains the search text: the closest match
// first, then the oldest. It omits the reserved site unless it is searched for.
func (s *Store) ListAccessibleSites(ctx context.Context, principal Principal, search string, limit int) ([]models.Site, error) {
	var sites []models.Site
	query := s.queryAccessibleSites(ctx, principal)
	if search = models.NormalizeSlug(search); search != "" {
		query = query.Scopes(MatchSites(search)).Order("length(slug)")
	} else {
		query = query.Where("slug <> ?", models.OperatorSlug)
	}
	err := query.Order("id").Limit(limit).Find(&sites).Error
	return sites, err
}

// MatchSites returns a GORM scope for the sites whose slug or name contains search, ignoring case.
func MatchSites(search string) func(*gorm.DB) *gorm.DB {
	search = models.FoldText(models.TrimInvisible(search))
	return func(db *gorm.DB) *gorm.DB {
		return db.Where("strpos(lower(slug), ?) > 0 OR strpos(folded_name, ?) > 0", search, search)
	}
}

func (s *Store) queryAccessibleSites(ctx context.Context, principal Principal) *gorm.DB {
	db := s.db.WithContext(ctx)
	switch {
	case principal.Owner:
		return db
	case principal.Observer:
		return db.Where("slug <> ?", models.OperatorSlug)
	case !principal.HasAccount():
		return db.Where("id = ?", principal.PortalSiteID)
	}
	return db.Where("id IN (SELECT site_id FROM postern.members WHERE user_id = ?)", principal.UserID)
}
