package web

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/labstack/echo/v4"

	"postern/models/auth"
)

const isEmbeddedContextKey = "postern.embedded"

// embeddablePathPattern matches what a guest needs. In particular, no page under the prefix asks for a password.
var embeddablePathPattern = regexp.MustCompile(`^` + auth.EmbedPrefix + `/($|(portal|sites|static|brand|locale)/)`)

// stripEmbedPrefix routes the pages of an embedded portal like any other, and marks their requests. Only such a
// request may be framed, and it is authenticated only by a session that an embed link started.
func stripEmbedPrefix(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if requestURL := c.Request().URL; strings.HasPrefix(requestURL.Path, auth.EmbedPrefix) && embeddablePathPattern.MatchString(requestURL.Path) {
			requestURL.Path = strings.TrimPrefix(requestURL.Path, auth.EmbedPrefix)
			requestURL.RawPath = strings.TrimPrefix(requestURL.RawPath, auth.EmbedPrefix)
			c.Set(isEmbeddedContextKey, true)
		}
		return next(c)
	}
}

func (r *request) isEmbedded() bool { return r.Get(isEmbeddedContextKey) != nil }

// getFrameAncestors returns the value of the content security policy's frame-ancestors.
func (r *request) getFrameAncestors() string {
	if !r.isEmbedded() || len(r.settings.PortalOrigins) == 0 {
		return "'none'"
	}
	return strings.Join(r.settings.PortalOrigins, " ")
}

// acceptsSecureCookies reports whether the browser treats the origin as secure: under HTTPS, and on loopback.
func (r *request) acceptsSecureCookies() bool {
	baseURL, err := url.Parse(r.server.getBaseURL(r))
	if err != nil {
		return false
	}
	address, _ := netip.ParseAddr(baseURL.Hostname()) // a name yields the zero address, which is not loopback
	return r.isHTTPS() || address.IsLoopback() || strings.HasSuffix("."+baseURL.Hostname(), ".localhost")
}
