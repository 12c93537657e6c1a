// Package views renders the pages. It runs no queries.
package views

import (
	"context"

	"postern/models"
	"postern/models/auth"
	"postern/models/message"
	"postern/models/settings"
	"postern/static"
	"postern/views/i18n"
)

// LayoutData holds the principal, site and flash message that every page needs. It is passed in the context.
type LayoutData struct {
	Principal auth.Principal
	// Site is the zero value on a page that belongs to no site.
	Site models.Site
	Role models.Role
	// URLAccess follows from Role.
	URLAccess models.URLAccess
	// Failing is how many of the site's receivers are failing.
	Failing int
	// Flash is the message set by the previous request.
	Flash  string
	Locale *i18n.Locale
	// BasePath precedes every path, for example "/hooks". It is usually empty.
	BasePath string
	// Settings lacks the logo.
	Settings settings.Settings
	// IsEmbedded is true for the pages of a portal in an iframe.
	IsEmbedded bool
}

type layoutKey struct{}

// WithLayoutData returns a context that carries layout.
func WithLayoutData(ctx context.Context, layout LayoutData) context.Context {
	return context.WithValue(ctx, layoutKey{}, layout)
}

func getLayoutData(ctx context.Context) LayoutData {
	layout, _ := ctx.Value(layoutKey{}).(LayoutData)
	return layout
}

// toPath returns the browser's path for the path of a route. Every link, form action and asset must pass through it.
func toPath(ctx context.Context, routePath string) string {
	return getLayoutData(ctx).BasePath + routePath
}

func getAssetPath(ctx context.Context, name string) string { return toPath(ctx, static.URL(name)) }

// SitePath is the route path of one of a site's pages. The page "" is Outbound webhook.
func SitePath(slug, page string) string {
	return "/sites/" + slug + "/settings/integrations/webhooks" + page
}

// sitePath returns the browser's path for a page of the site being shown.
func sitePath(ctx context.Context, page string) string {
	return toPath(ctx, SitePath(getLayoutData(ctx).Site.Slug, page))
}

// hasRole reports whether the principal has at least minRole on the current site.
func hasRole(ctx context.Context, minRole models.Role) bool {
	return getLayoutData(ctx).Role.Includes(minRole)
}

func formatRole(ctx context.Context, role models.Role) string { return tr(ctx, "%s", role) }

// describeActor returns actor as the principal may see it.
func describeActor(ctx context.Context, actor models.Actor) string {
	return DescribeActor(ctx, actor)
}

// DescribeActor is describeActor for handlers.
func DescribeActor(ctx context.Context, actor models.Actor) string {
	if actor == models.Automatic {
		return getLocale(ctx).GetProductName()
	}
	description := getLayoutData(ctx).Principal.DescribeActor(actor)
	if parsed, isGeneric := i18n.ParseMessage(description, "a member", "an API key", "command line"); isGeneric {
		return tr(ctx, parsed.Text)
	}
	return description
}

// formatURL returns the full URL for an admin, and the origin for everyone else. A polling receiver has neither.
func formatURL(ctx context.Context, url models.ReceiverURL) string {
	if url.IsPolling() {
		return formatOrigin(ctx, models.PollingOrigin)
	}
	return getLayoutData(ctx).URLAccess.Format(url)
}

func formatOrigin(ctx context.Context, origin string) string {
	if origin == models.PollingOrigin {
		return tr(ctx, "Polling")
	}
	return origin
}

// section is an entry of the navigation.
type section struct {
	title      message.Text
	icon, path string
	// minRole is empty for a section that belongs to no site.
	minRole models.Role
}

var (
	webhookSection     = section{"Outbound webhook", "send", "", models.Viewer}
	deadLettersSection = section{"Dead letters", "inbox", "/dead-letters", models.Viewer}
	eventsSection      = section{"Events", "bolt", "/events", models.Viewer}
	auditSection       = section{"Audit", "clock", "/audit", models.Viewer}
	keysSection        = section{"API keys", "key", "/keys", models.Admin}
	membersSection     = section{"Members", "person", "/members", models.Admin}
	sitesSection       = section{"Sites", "grid", "/sites", ""}
	troubleSection     = section{"Trouble", "alert", "/trouble", ""}
	catalogSection     = section{"Event catalog", "book", "/catalog", ""}
	settingsSection    = section{"Settings", "slider", "/settings", ""}
	accountSection     = section{"Account", "person", "/account", ""}

	siteSections  = []section{webhookSection, overviewSection, deadLettersSection, eventsSection, eventLogSection, usageSection, erasureSection, auditSection, keysSection, membersSection}
	ownerSections = []section{overviewSection.forAllSites(), sitesSection, troubleSection, usageSection.forAllSites(), erasureSection.forAllSites(), catalogSection, ownersSection, settingsSection}
)

func (s section) href(ctx context.Context) string {
	if s.minRole == "" {
		return toPath(ctx, s.path)
	}
	return sitePath(ctx, s.path)
}

// isVisible reports whether the principal may open a site's section. The admin sections are closed to guests,
// and the reserved site has no keys or members.
func (s section) isVisible(ctx context.Context) bool {
	layout := getLayoutData(ctx)
	if layout.Site.IsOperator() && (s == keysSection || s == membersSection) {
		return false
	}
	return hasRole(ctx, s.minRole) && (s.minRole != models.Admin || layout.Principal.HasAccount())
}
