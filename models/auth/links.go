package auth

import (
	"context"
	"errors"
	"path"
	"time"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/audit"
	"postern/models/database"
)

// LinkKind is the purpose of a link, and the first segment of its path.
type LinkKind string

// The kinds of link.
const (
	SetupLink  LinkKind = "setup"   // creates the owner
	InviteLink LinkKind = "invite"  // gives a user a role
	PortalLink LinkKind = "portal"  // signs a guest in to one site
	SignInLink LinkKind = "sign-in" // signs in to an account
)

var linkLifetimes = map[LinkKind]time.Duration{
	SetupLink:  time.Hour,
	InviteLink: 7 * 24 * time.Hour,
	PortalLink: 10 * time.Minute,
	SignInLink: 10 * time.Minute,
}

// ErrLinkExpired is also the error for a link that never existed.
var ErrLinkExpired = models.NewError(models.NotFound, "link_expired", "This link has expired or has been used. Ask for a new one.")

// Link is a single-use, expiring token that grants access.
type Link struct {
	ID     models.ID
	Kind   LinkKind
	SiteID int64
	Site   models.Site
	Role   models.Role
	// InstallationRole replaces Site and Role in an invitation to become an owner or an observer.
	InstallationRole models.Role
	// Name is a guest's display name, a sign-in link's email address, or a note of whom an invitation is for.
	Name      string
	CreatedBy models.Actor
	// APIKeyID is the key that created a portal link, if one did.
	APIKeyID  *int64
	ExpiresAt time.Time
	PortalOptions
	// Path holds the token, which is not stored, so lists leave it empty.
	Path string `gorm:"-" json:"-"`
}

// CreateSetupLink creates a link that creates the owner. It is a Conflict if there is one already.
func (s *Store) CreateSetupLink(ctx context.Context) (Link, error) {
	if owned, err := s.HasOwner(ctx); err != nil {
		return Link{}, err
	} else if owned {
		return Link{}, models.NewError(models.Conflict, "already_set_up", "Postern is set up already.")
	}
	link := Link{Kind: SetupLink, Role: models.Admin, CreatedBy: models.Automatic}
	err := link.insert(s.db.WithContext(ctx))
	return link, err
}

// CreateInvitation creates a link by which one person joins a site. The name is a note of whom it is for.
func (s *Store) CreateInvitation(ctx context.Context, site models.Site, by models.Actor, role models.Role, name string) (Link, error) {
	return s.createSiteLink(ctx, Link{Kind: InviteLink, Site: site, CreatedBy: by, Role: role, Name: name}, "invitation.created")
}

func (s *Store) createSiteLink(ctx context.Context, link Link, action string) (_ Link, err error) {
	if err := link.Site.CheckAccessGrantable(); err != nil {
		return Link{}, err
	}
	var roleErr, nameErr error
	link.Role, roleErr = models.ParseRole(string(link.Role))
	link.Name, nameErr = normalizeLinkName(link.Name)
	if err := models.JoinErrors(roleErr, nameErr); err != nil {
		return Link{}, err
	}
	if err := link.normalizeAndValidate(s.db.WithContext(ctx)); err != nil {
		return Link{}, err
	}
	err = s.db.Transaction(ctx, func(tx *gorm.DB) error {
		if link.Kind == InviteLink {
			if err := checkStillAdmin(tx, link.Site, link.CreatedBy); err != nil {
				return err
			}
		}
		if err := link.insert(tx); err != nil {
			return err
		}
		return audit.Record(tx, link.Site, link.CreatedBy, action, link.Name, "as "+string(link.Role))
	})
	return link, err
}

func normalizeLinkName(name string) (string, error) {
	name, err := normalizeLabel("name", name)
	if err == nil && name == "" {
		return "", models.InvalidField("name", "name_required", "Give the name of the person that the link is for.")
	}
	return name, err
}

func (l *Link) buildPath(token string) string {
	if l.Embed {
		return EmbedPrefix + "/" + string(l.Kind) + "/" + token
	}
	return "/" + string(l.Kind) + "/" + token
}

func (l *Link) insert(db *gorm.DB) error {
	token := newToken()
	if l.Kind == PortalLink {
		token = l.Site.Slug + portalTokenSeparator + token
	}
	l.Path = l.buildPath(token)
	var stored Link
	err := db.Raw(`
		INSERT INTO postern.one_time_links (token_hash, kind, site_id, role, name, created_by, expires_at, api_key_id, return_url, locale, embed, installation_role)
		VALUES ($1, $2, nullif($3::bigint, 0), $4, $5, $6, now() + make_interval(secs => $7), $8, $9, $10, $11, $12) RETURNING id, expires_at`,
		hashToken(token), l.Kind, l.Site.ID, l.Role, l.Name, l.CreatedBy, linkLifetimes[l.Kind].Seconds(), l.APIKeyID,
		l.ReturnURL, l.Locale, l.Embed, l.InstallationRole).Scan(&stored).Error
	l.ID, l.ExpiresAt = stored.ID, stored.ExpiresAt.UTC()
	return err
}

// GetLink finds a link without redeeming it.
func (s *Store) GetLink(ctx context.Context, kind LinkKind, token string) (Link, error) {
	var link Link
	found := s.db.WithContext(ctx).Preload("Site").
		Find(&link, "token_hash = ? AND kind = ? AND expires_at > now()", hashToken(models.TrimInvisible(token)), kind)
	if err := database.OrIfNoRows(found, ErrLinkExpired); err != nil {
		return Link{}, err
	}
	if link.SiteID != 0 && link.Site.ID == 0 { // the site is deleted
		return Link{}, ErrLinkExpired
	}
	link.Path = link.buildPath(token)
	return link, nil
}

// IsLinkUsable reports whether the link with that path or URL is unused, unexpired and not revoked.
func (s *Store) IsLinkUsable(ctx context.Context, kind LinkKind, linkPath string) (bool, error) {
	_, err := s.GetLink(ctx, kind, path.Base(linkPath))
	if errors.Is(err, ErrLinkExpired) {
		return false, nil
	}
	return err == nil, err
}

// ListInvitations lists a site's open invitations.
func (s *Store) ListInvitations(ctx context.Context, site models.Site) ([]Link, error) {
	return listOpenInvitations(s.db.WithContext(ctx).Where("site_id = ?", site.ID))
}

func listOpenInvitations(query *gorm.DB) (links []Link, err error) {
	err = query.Order("expires_at DESC").Limit(models.MaxPageSize).Find(&links, "kind = ? AND expires_at > now()", InviteLink).Error
	return links, err
}

var errInvitationEnded = models.NewError(models.NotFound, "invitation_already_ended", "That invitation has been used or revoked already.")

// RevokeInvitation deletes an open invitation.
func (s *Store) RevokeInvitation(ctx context.Context, site models.Site, by models.Actor, id models.ID) error {
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		var name string
		revoked := tx.Raw(`DELETE FROM postern.one_time_links WHERE id = ? AND site_id = ? AND kind = ? RETURNING name`, id, site.ID, InviteLink).Scan(&name)
		if err := database.OrIfNoRows(revoked, errInvitationEnded); err != nil {
			return err
		}
		return audit.Record(tx, site, by, "invitation.revoked", name, "")
	})
}

// TableName is GORM's hook.
func (Link) TableName() string { return "postern.one_time_links" }
