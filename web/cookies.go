package web

import (
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	sessionCookie = "postern_sign_in"
	flashCookie   = "postern_status"
	flashLifetime = time.Minute
	// embeddedCookiePrefix separates an embedded portal's cookies from those of the other pages.
	embeddedCookiePrefix = "embed_"
)

func (r *request) isHTTPS() bool { return strings.HasPrefix(r.server.getBaseURL(r), "https:") }

// getCookieName adds the __Host- prefix under HTTPS, so that other subdomains cannot set the cookie. Browsers accept
// that prefix only for the path "/".
func (r *request) getCookieName(name string) string {
	if r.isEmbedded() {
		name = embeddedCookiePrefix + name
	}
	switch {
	case !r.isHTTPS():
		return name
	case r.server.getBasePath() != "":
		return "__Secure-" + name
	}
	return "__Host-" + name
}

func (r *request) readCookie(name string) string {
	cookie, err := r.Cookie(r.getCookieName(name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (r *request) setCookie(name, value string, lifetime time.Duration) {
	cookie := &http.Cookie{
		Name: r.getCookieName(name), Value: value, Path: r.server.getBasePath() + "/", MaxAge: int(lifetime.Seconds()),
		Secure: r.isHTTPS(), HttpOnly: true, SameSite: http.SameSiteLaxMode,
	}
	if r.isEmbedded() && r.acceptsSecureCookies() {
		// A browser that blocks third-party cookies keeps a partitioned one, and sends it only under the same top-level site.
		cookie.Secure, cookie.SameSite, cookie.Partitioned = true, http.SameSiteNoneMode, true
	}
	r.SetCookie(cookie)
}

func (r *request) clearCookie(name string) { r.setCookie(name, "", -time.Second) }

// popFlash returns the flash message of the previous request, and clears its cookie.
func (r *request) popFlash() string {
	message, _ := url.PathUnescape(r.readCookie(flashCookie)) // an invalid encoding yields ""
	if message != "" {
		r.clearCookie(flashCookie)
	}
	return message
}
