package web

import (
	"context"
	"errors"
	"net/http"
	"path"
	"strings"

	"github.com/labstack/echo/v4"

	"postern/models/auth"
	"postern/views"
	"postern/web/problem"
)

// handleError responds with a problem document under /api/, a fragment for htmx, and otherwise an error page.
func (s *server) handleError(err error, c echo.Context) {
	p := s.reportError(c, err)
	if c.Response().Committed {
		// The status is already sent, so abort the connection to signal an incomplete download.
		panic(http.ErrAbortHandler)
	}
	c.Response().Header().Del(echo.HeaderContentDisposition)
	c.Response().Header().Del(echo.HeaderContentType)
	// A write error means that the client has disconnected.
	if strings.HasPrefix(c.Request().URL.Path+"/", "/api/") {
		_ = writeProblemJSON(c, p)
	} else {
		_ = s.getFailedRequest(c).writeErrorPage(p, err)
	}
}

// getFailedRequest returns the request that addRoute began, or else a new one with the settings.
func (s *server) getFailedRequest(c echo.Context) *request {
	if r, ok := c.Get(requestContextKey).(*request); ok {
		return r
	}
	r := &request{Context: c, server: s}
	ctx, cancel := context.WithTimeout(c.Request().Context(), errorPageSettingsTimeout)
	defer cancel()
	_ = r.loadSettings(ctx) // the page is rendered in any case
	return r
}

// reportError converts err to a Problem, and logs server errors. It logs the route, because the path may contain a
// link token. A 503 is logged at most once a second, because an outage fails every request.
func (s *server) reportError(c echo.Context, err error) problem.Problem {
	p := problem.From(err)
	if p.Temporary() {
		c.Response().Header().Set(echo.HeaderRetryAfter, problem.FormatRetryAfter(err))
	}
	log := func() { s.Log.Error("request failed", "method", c.Request().Method, "route", c.Path(), "error", err) }
	switch {
	case c.Request().Context().Err() != nil: // the client disconnected
	case p.Status == http.StatusServiceUnavailable:
		s.outageLog.Do(log)
	case p.Status >= http.StatusInternalServerError:
		log()
	}
	return p
}

func writeProblemJSON(c echo.Context, p problem.Problem) error {
	if p.Status == http.StatusUnauthorized {
		c.Response().Header().Set(echo.HeaderWWWAuthenticate, "Bearer")
	}
	c.Response().Header().Set(echo.HeaderContentType, "application/problem+json")
	return c.JSON(p.Status, p)
}

func (r *request) writeErrorPage(p problem.Problem, err error) error {
	r.setSecurityHeaders()
	layout, detail := r.buildLayoutData(), r.getLocale().TranslateError(err)
	if _, isRoutingError := errors.AsType[*echo.HTTPError](err); isRoutingError {
		detail = r.translate("There is no page at this address.")
	}
	if isPartialRequest(r) {
		r.Response().Header().Set("Postern-Problem", "true")
	}
	switch {
	case p.Status == http.StatusUnauthorized:
		return r.writeSignInRequired()
	case isPartialRequest(r):
		return writeHTML(r, p.Status, layout, views.ProblemFragment(detail))
	case p.Code == "link_expired":
		return writeHTML(r, p.Status, layout, views.ExpiredLinkPage(auth.LinkKind(path.Base(path.Dir(r.Path()))), r.findOpenPortalPath()))
	}
	var retryURL string
	if r.Request().Method == get && p.Status >= http.StatusInternalServerError {
		retryURL = r.Request().URL.RequestURI()
	}
	return writeHTML(r, p.Status, layout, views.ProblemPage(p.Status, detail, retryURL))
}
