package auth

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"golang.org/x/text/language"
	"gorm.io/gorm"

	"postern/models"
	"postern/models/settings"
)

// EmbedPrefix precedes the path of every page of an embedded portal. No other page may be framed.
const EmbedPrefix = "/embed"

const maxReturnURLLength = 2000

// portalTokenSeparator follows the site's slug in a portal link's token. No slug contains it.
const portalTokenSeparator = "."

// ParsePortalSlug returns the slug in a portal link's token, or "". It needs no row, which a used link no longer has.
func ParsePortalSlug(token string) string {
	if slug, _, found := strings.Cut(token, portalTokenSeparator); found {
		return slug
	}
	return ""
}

// PortalOptions pass from a portal link to the session that it starts.
type PortalOptions struct {
	ReturnURL string `json:"return_url,omitempty" jsonschema:"Where the portal's link back to your application leads."`
	Locale    string `json:"locale,omitempty" jsonschema:"A BCP 47 tag, such as th or vi-VN. Without a translation, the browser's language applies."`
	Embed     bool   `json:"embed,omitempty" jsonschema:"For an iframe on one of the settings' portal_origins."`
}

// CreatePortalLink creates a link that signs someone in to a site under a display name, without an account.
func (s *Store) CreatePortalLink(ctx context.Context, site models.Site, by models.Actor, role models.Role, name string) (Link, error) {
	return s.CreatePortalLinkWithOptions(ctx, site, by, role, name, PortalOptions{})
}

// CreatePortalLinkWithOptions is CreatePortalLink with options.
func (s *Store) CreatePortalLinkWithOptions(ctx context.Context, site models.Site, by models.Actor, role models.Role, name string, options PortalOptions) (Link, error) {
	return s.createSiteLink(ctx, Link{Kind: PortalLink, Site: site, CreatedBy: by, Role: role, Name: name, PortalOptions: options}, "portal_link.created")
}

// CreatePortalLinkWithKey is CreatePortalLinkWithOptions for an API key. Revoking the key ends the link and its session.
func (s *Store) CreatePortalLinkWithKey(ctx context.Context, access KeyAccess, role models.Role, name string, options PortalOptions) (Link, error) {
	link := Link{Kind: PortalLink, Site: access.Site, CreatedBy: access.Actor, APIKeyID: &access.KeyID, Role: role, Name: name, PortalOptions: options}
	link, err := s.createSiteLink(ctx, link, "portal_link.created")
	if errors.Is(err, gorm.ErrForeignKeyViolated) || models.SQLState(err) == "23503" { // the key was revoked while it was cached
		return Link{}, errUnknownKey
	}
	return link, err
}

func (o *PortalOptions) normalizeAndValidate(db *gorm.DB) error {
	var returnURLErr, localeErr, embedErr error
	if o.ReturnURL = models.TrimInvisible(o.ReturnURL); o.ReturnURL != "" {
		returnURLErr = models.CheckText("return_url", o.ReturnURL, maxReturnURLLength)
		if parsed, err := url.Parse(o.ReturnURL); err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Hostname() == "" {
			returnURLErr = models.InvalidField("return_url", "invalid_return_url", "The return URL must start with https:// or http:// and name a host.")
		}
	}
	if o.Locale = models.TrimInvisible(o.Locale); o.Locale != "" {
		tag, err := language.Parse(o.Locale)
		if base, _ := tag.Base(); err == nil {
			o.Locale = base.String()
		} else {
			localeErr = models.InvalidField("locale", "invalid_locale", "The locale must be a language tag, such as en, th or vi-VN.")
		}
	}
	if o.Embed {
		var current settings.Settings
		if current, embedErr = settings.Load(db); embedErr == nil && len(current.PortalOrigins) == 0 {
			embedErr = models.InvalidField("embed", "portal_origins_required", "No origin may embed the portal yet. Add your application's to portal_origins in the settings.")
		}
	}
	return models.JoinErrors(returnURLErr, localeErr, embedErr)
}

// ClearPortalLocale removes the locale that a link gave to the session with that token.
func (s *Store) ClearPortalLocale(ctx context.Context, token string) error {
	return s.db.WithContext(ctx).Exec(`UPDATE postern.sessions SET locale = '' WHERE token_hash = $1`, hashToken(token)).Error
}
