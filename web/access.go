package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"postern/models"
	"postern/models/catalog"
	"postern/views"
)

const (
	// pageTimeout bounds a page request, so that an unresponsive database results in a 503.
	pageTimeout = 8 * time.Second
	// A form may hold 1 MiB of event data, which percent-encoding can triple.
	maxFormBytes       = 4 << 20
	maxPublicFormBytes = 64 << 10
	// Only owners upload files, of which an OpenAPI document is the largest.
	maxUploadBytes = catalog.MaxDocumentBytes + maxPublicFormBytes
	// requestContextKey holds the *request in Echo's context, for the error page.
	requestContextKey = "postern.request"
)

// accessLevel is the authorisation that a route requires: one of these constants, or a role on the site in the
// path.
type accessLevel string

const (
	accessPublic        accessLevel = "public"
	accessAuthenticated accessLevel = "authenticated" // signed in, with or without an account
	accessAccount       accessLevel = "account"       // signed in to an account
	accessObserver      accessLevel = "observer"      // an observer or an owner
	accessOwner         accessLevel = "owner"
	// accessMemberAdmin requires the admin role on the site in the path and an account, which excludes portal guests.
	accessMemberAdmin accessLevel = "member-admins"
)

// pageRoute is a registered page. Long-running routes override timeout.
type pageRoute struct {
	accessLevel accessLevel
	timeout     time.Duration
}

// addSiteRoute registers page under a site's Outbound webhook path, for principals with at least minRole.
func (s *server) addSiteRoute(method, page string, minRole models.Role, handle func(*request) error) *pageRoute {
	return s.addRoute(method, views.SitePath(":site", page), accessLevel(minRole), handle)
}

// addMemberAdminRoute registers a page for keys or members. Guests are excluded: they could create credentials that
// remain valid after their session expires. The reserved site has no such page.
func (s *server) addMemberAdminRoute(method, page string, handle func(*request) error) {
	s.addRoute(method, views.SitePath(":site", page), accessMemberAdmin, func(r *request) error {
		if err := r.site.CheckAccessGrantable(); err != nil {
			return err
		}
		return handle(r)
	})
}

// addRoute registers a page with the security headers, origin check, timeout and authorisation. Every page must
// use it.
func (s *server) addRoute(method, path string, level accessLevel, handle func(*request) error) *pageRoute {
	route := &pageRoute{accessLevel: level, timeout: pageTimeout}
	s.echo.Add(method, path, func(c echo.Context) error {
		ctx, cancel := context.WithTimeout(c.Request().Context(), route.timeout)
		defer cancel()
		r := &request{Context: c, server: s, ctx: ctx, status: http.StatusOK}
		c.Set(requestContextKey, r)
		if err := r.loadSettings(ctx); err != nil {
			return err
		}
		r.setSecurityHeaders()
		if s.origins.Check(c.Request()) != nil {
			return models.NewError(models.Forbidden, "cross_origin_request", "This request came from another website, so it was refused.")
		}
		if err := r.authorize(level); err != nil {
			return err
		}
		if err := r.readForm(level); err != nil {
			return err
		}
		return r.adaptError(handle(r))
	}).Name = string(level)
	return route
}

func (r *request) setSecurityHeaders() {
	header := r.Response().Header()
	header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "+
		"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors "+r.getFrameAncestors())
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
}

// authorize authenticates one of the browser's sessions, and returns an error unless the principal satisfies level.
func (r *request) authorize(level accessLevel) (err error) {
	var slug string
	if level != accessOwner {
		slug = r.Param("site")
	}
	err = r.authenticate(slug)
	switch {
	case level == accessPublic && models.IsKind(err, models.Unauthorized):
		return nil
	case err != nil || level == accessPublic || level == accessAuthenticated:
		return err
	case level == accessAccount:
		return r.requireAccount()
	case level == accessObserver:
		return forbidUnless(r.principal.CanObserve(), models.NewError(models.Forbidden, "observer_required", "Only an owner or an observer of this installation can see this."))
	case level == accessOwner:
		return forbidUnless(r.principal.Owner, models.NewError(models.Forbidden, "owner_required", "Only an owner of this installation can do this."))
	}
	r.site, r.role, err = r.server.Store.Auth.AuthorizeSite(r.ctx, r.principal, r.Param("site"))
	if level == accessMemberAdmin {
		return cmp.Or(err, r.requireAccount(), r.requireRole(models.Admin))
	}
	return cmp.Or(err, r.requireRole(models.Role(level)))
}

func (r *request) requireAccount() error {
	return forbidUnless(r.principal.HasAccount(), models.NewError(models.Forbidden, "account_required", "This needs an account, and you came in by a portal link."))
}

// adaptError hides actors from a guest, and adds operators' hints for the owner.
func (r *request) adaptError(err error) error {
	public, ok := errors.AsType[*models.Error](err)
	if !ok {
		return err
	}
	return public.MapArgs(func(arg any) any {
		if actor, ok := arg.(models.Actor); ok {
			return views.DescribeActor(r.getViewContext(), actor)
		}
		if hinter, ok := arg.(models.OperatorHinter); ok && r.principal.Owner {
			return hinter.Error() + " " + hinter.GetOperatorHint()
		}
		return arg
	})
}

// requireRole returns Forbidden unless the principal has at least minRole on the site.
func (r *request) requireRole(minRole models.Role) error {
	return forbidUnless(r.role.Includes(minRole), models.NewError(models.Forbidden, "role_required", "This needs the role %s, and yours is %s.", minRole, r.role))
}

func forbidUnless(allowed bool, reason error) error {
	if allowed {
		return nil
	}
	return reason
}

// readForm parses the body and returns the parse error, which FormValue would discard.
func (r *request) readForm(level accessLevel) error {
	limit := int64(maxFormBytes)
	isUpload := level == accessOwner && strings.HasPrefix(r.Request().Header.Get(echo.HeaderContentType), echo.MIMEMultipartForm)
	if level == accessPublic {
		limit = maxPublicFormBytes
	} else if isUpload {
		limit = maxUploadBytes
	}
	r.Request().Body = http.MaxBytesReader(r.Response().Writer, r.Request().Body, limit)
	err := r.Request().ParseForm()
	if isUpload && err == nil {
		err = r.Request().ParseMultipartForm(limit) // all of it stays in memory
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return models.NewError(models.TooLarge, "form_too_large", "The form is over the limit of %d KiB.", limit>>10)
	} else if err != nil {
		return models.NewError(models.Malformed, "malformed_form", "The form or the URL could not be read.")
	}
	return nil
}
