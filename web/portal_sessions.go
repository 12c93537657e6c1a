package web

import (
	"net/http"
	"slices"
	"strings"

	"postern/models"
	"postern/models/auth"
	"postern/views"
)

const (
	// portalCookiePrefix and a site's slug name the cookie of a guest's session there.
	portalCookiePrefix = "postern_portal_"
	// maxPortalCookies keeps the Cookie header of someone who opens many portals within proxies' limits.
	maxPortalCookies = 20
)

// listPortalCookies returns the browser's portal cookies, the oldest first, each named without getCookieName's prefixes.
func (r *request) listPortalCookies() (cookies []http.Cookie) {
	for _, cookie := range r.Cookies() {
		if slug, found := strings.CutPrefix(cookie.Name, r.getCookieName(portalCookiePrefix)); found {
			cookies = append(cookies, http.Cookie{Name: portalCookiePrefix + slug, Value: cookie.Value})
		}
	}
	return cookies
}

func (r *request) hasPortalCookie(slug string) bool {
	return r.readCookie(portalCookiePrefix+slug) != ""
}

// findOpenPortalPath returns the path of the site of the requested portal link, or "" if the browser has no cookie for it.
func (r *request) findOpenPortalPath() string {
	if slug := auth.ParsePortalSlug(r.Param("token")); r.hasPortalCookie(slug) {
		return views.SitePath(slug, "")
	}
	return ""
}

// authenticate sets r.principal from one of the browser's sessions: the guest's on the site slug, else the account's,
// else the newest guest's on any site. slug is empty for a page of no site.
func (r *request) authenticate(slug string) error {
	cookieNames := []string{portalCookiePrefix + slug, sessionCookie}
	if cookies := r.listPortalCookies(); len(cookies) > 0 && !r.hasPortalCookie(slug) {
		cookieNames = append(cookieNames, cookies[len(cookies)-1].Name)
	}
	for _, name := range cookieNames {
		token := r.readCookie(name)
		if token == "" {
			continue
		}
		principal, err := r.server.Store.Auth.GetPrincipal(r.ctx, token)
		if err == nil && principal.Embed == r.isEmbedded() {
			r.principal, r.sessionCookieName = principal, name
			return nil
		} else if err != nil && !models.IsKind(err, models.Unauthorized) {
			return err
		}
	}
	return auth.ErrSessionRequired
}

// endSession revokes the session in the cookie name, and clears the cookie.
func (r *request) endSession(name string) error {
	if err := r.server.Store.Auth.SignOut(r.ctx, r.readCookie(name)); err != nil {
		return err
	}
	r.clearCookie(name)
	return nil
}

func (r *request) endPortalSessions(cookies []http.Cookie) error {
	for _, cookie := range cookies {
		if err := r.endSession(cookie.Name); err != nil {
			return err
		}
	}
	return nil
}

// loadPortalLink is loadLink for a portal link, which is valid only at its own path: with or without the embed prefix.
func (s *server) loadPortalLink(r *request) (auth.Link, error) {
	link, err := s.loadLink(r, auth.PortalLink)
	if err == nil && link.Embed != r.isEmbedded() {
		return auth.Link{}, auth.ErrLinkExpired
	}
	r.principal.Locale = link.Locale
	return link, err
}

func (s *server) showPortal(r *request) error {
	link, err := s.loadPortalLink(r)
	if err != nil {
		return err
	}
	return r.render(views.PortalPage(link))
}

// redeemPortalLink replaces the browser's session on the link's site, and leaves the account's and other sites' alone.
func (s *server) redeemPortalLink(r *request) error {
	link, err := s.loadPortalLink(r)
	if err != nil {
		return err
	}
	token, err := s.Store.Auth.RedeemPortalLink(r.ctx, link, r.getClientInfo())
	if err != nil {
		return err
	}
	name := portalCookiePrefix + link.Site.Slug
	others := slices.DeleteFunc(r.listPortalCookies(), func(cookie http.Cookie) bool { return cookie.Name == name })
	if err := r.endPortalSessions(others[:max(0, len(others)+1-maxPortalCookies)]); err != nil {
		return err
	}
	if err := s.Store.Auth.SignOut(r.ctx, r.readCookie(name)); err != nil {
		return err
	}
	// The cookie outlasts the session, so that a guest who returns is not asked for a password.
	r.setCookie(name, token, auth.SessionLifetime)
	return r.redirect(views.SitePath(link.Site.Slug, ""))
}
