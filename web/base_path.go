package web

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"postern/models/auth"
)

// getBasePath returns the path of PublicURL, such as "/hooks", or "".
func (s *server) getBasePath() string {
	if s.PublicURL == nil {
		return ""
	}
	return s.PublicURL.Path
}

// getBasePath returns the prefix of every path that the response gives to the browser.
func (r *request) getBasePath() string {
	if r.isEmbedded() {
		return r.server.getBasePath() + auth.EmbedPrefix
	}
	return r.server.getBasePath()
}

// getBaseURL returns the scheme, host and base path for absolute links.
func (s *server) getBaseURL(c echo.Context) string {
	if s.PublicURL != nil {
		return s.PublicURL.String()
	}
	if c.Scheme() == "https" {
		return "https://" + c.Request().Host
	}
	return "http://" + c.Request().Host
}

// stripBasePath serves next both with and without basePath. A proxy may therefore remove it or not, and a health
// check or an application on the private network needs none.
func stripBasePath(basePath string, next http.Handler) http.Handler {
	if basePath == "" {
		return next
	}
	stripped := http.StripPrefix(basePath, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == basePath:
			http.Redirect(w, r, basePath+"/", http.StatusSeeOther)
		case strings.HasPrefix(r.URL.Path, basePath+"/"):
			stripped.ServeHTTP(w, r)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
