package web

import (
	"regexp"
	"strings"

	"github.com/labstack/echo/v4"

	"postern/views"
)

// sitePrefixPattern matches the prefixes of a site's path, which have no page of their own.
var sitePrefixPattern = regexp.MustCompile(`^/sites/([^/]+)(/settings(/integrations)?)?$`)

// toCanonicalPath removes trailing slashes from the path of a page, and completes a prefix of a site's path.
func toCanonicalPath(path string) string {
	trimmed := strings.TrimRight(path, "/")
	if strings.HasPrefix(path, "/api/") || strings.HasPrefix(path, "/static/") || !localPathPattern.MatchString(trimmed) {
		return path
	}
	if match := sitePrefixPattern.FindStringSubmatch(trimmed); match != nil {
		return views.SitePath(match[1], "")
	}
	return trimmed
}

// redirectToCanonicalPath runs before routing, because a route's last parameter would include a trailing slash.
func (s *server) redirectToCanonicalPath(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if c.Request().Method != get {
			return next(c)
		}
		path := toCanonicalPath(c.Request().URL.EscapedPath())
		if path == c.Request().URL.EscapedPath() {
			return next(c)
		}
		if c.QueryString() != "" {
			path += "?" + c.QueryString()
		}
		return (&request{Context: c, server: s}).redirect(path)
	}
}
