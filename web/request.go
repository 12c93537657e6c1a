package web

import (
	"bytes"
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"postern/models"
	"postern/models/auth"
	"postern/models/message"
	"postern/models/settings"
	"postern/views"
)

// request is a page request that has passed its route's checks.
type request struct {
	echo.Context
	server *server
	// ctx expires after the route's timeout.
	ctx       context.Context
	principal auth.Principal
	// sessionCookieName is the cookie that principal came from.
	sessionCookieName string
	// settings lacks the logo.
	settings settings.Settings
	// site and role are set on a site's routes.
	site models.Site
	role models.Role
	// status is the HTTP status that render sends.
	status int
}

func (r *request) actor() models.Actor { return r.principal.Actor() }

func (r *request) getURLAccess() models.URLAccess {
	return r.server.Store.Receivers.GetURLAccess(r.role)
}

func (r *request) parsePaging() models.Paging { return models.Paging{Cursor: r.QueryParam("cursor")} }

func (r *request) getClientInfo() auth.ClientInfo {
	address, _ := netip.ParseAddr(r.RealIP()) // clients without a valid address share one login limit
	return auth.ClientInfo{IPAddress: address, UserAgent: r.Request().UserAgent()}
}

// parseNumericID returns the path parameter id, or 0, which matches no row, if it is not an integer.
func (r *request) parseNumericID() int64 {
	n, _ := strconv.ParseInt(r.Param("id"), 10, 64)
	return n
}

// sitePath returns the route path of page within the request's site.
func (r *request) sitePath(page string) string { return views.SitePath(r.site.Slug, page) }

// isPartialRequest reports whether the request comes from htmx.
func isPartialRequest(c echo.Context) bool { return c.Request().Header.Get("HX-Request") == "true" }

func (r *request) buildLayoutData() views.LayoutData {
	return views.LayoutData{
		Principal: r.principal, Site: r.site, Role: r.role, URLAccess: r.getURLAccess(),
		Locale: r.getLocale(), BasePath: r.getBasePath(), Settings: r.settings, IsEmbedded: r.isEmbedded(),
	}
}

// getViewContext returns the context that the formatting functions of views need.
func (r *request) getViewContext() context.Context {
	return views.WithLayoutData(r.ctx, r.buildLayoutData())
}

// getBrowserURL returns the request's URL with the base path.
func (r *request) getBrowserURL() *url.URL {
	return &url.URL{Path: r.getBasePath() + r.Request().URL.Path, RawQuery: r.Request().URL.RawQuery}
}

// render writes component as a full page or a fragment.
func (r *request) render(component templ.Component) error {
	layout := r.buildLayoutData()
	if !isPartialRequest(r) {
		layout.Flash = r.popFlash()
		r.rememberSessionKind()
	}
	if !isPartialRequest(r) && r.site.ID != 0 {
		// Ignore the error: a rejected form must be rendered even during a database outage.
		failing, _ := r.server.Store.Health.CountUnhealthyReceivers(r.ctx, r.site)
		layout.Failing = int(failing)
	}
	return writeHTML(r, r.status, layout, component)
}

// writeHTML buffers the output, so that a render error sends nothing. It ignores the request's deadline, because it
// also renders the timeout error.
func writeHTML(c echo.Context, status int, layout views.LayoutData, component templ.Component) error {
	var html bytes.Buffer
	if err := component.Render(views.WithLayoutData(context.Background(), layout), &html); err != nil {
		return err
	}
	return c.HTMLBlob(status, html.Bytes())
}

// formWithError returns the submitted form with err, and sets r.status from err.
func (r *request) formWithError(err error) views.Form {
	r.status = r.server.reportError(r, err).Status
	return views.Form{Values: r.Request().PostForm, Error: models.ToPublicError(r.adaptError(err))}
}

// setFlash shows text in the status line: immediately for an htmx request, and otherwise on the next page.
func (r *request) setFlash(text message.Text, args ...any) {
	if isPartialRequest(r) {
		r.Response().Header().Set("Postern-Status", url.PathEscape(r.translate(text, args...)))
		return
	}
	r.setFlashCookie(text, args...)
}

func (r *request) setFlashCookie(text message.Text, args ...any) {
	r.setCookie(flashCookie, url.PathEscape(r.translate(text, args...)), flashLifetime)
}

// redirectWithFlash redirects to path and shows text there.
func (r *request) redirectWithFlash(path string, text message.Text, args ...any) error {
	r.setFlashCookie(text, args...)
	return r.redirect(path)
}

// redirect navigates the browser to a route path, by HX-Redirect for an htmx request and otherwise by a 303.
func (r *request) redirect(path string) error {
	path = r.getBasePath() + path
	if isPartialRequest(r) {
		r.Response().Header().Set("HX-Redirect", path)
		return r.NoContent(http.StatusNoContent)
	}
	return r.Redirect(http.StatusSeeOther, path)
}
