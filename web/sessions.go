package web

import (
	"cmp"
	"regexp"

	"postern/models"
	"postern/models/auth"
	"postern/views"
)

// localPathPattern rejects "//host", "/\host", and the characters that browsers strip from a URL.
var localPathPattern = regexp.MustCompile(`^/[a-z][!-\[\]-~]*$`)

// toLocalPath returns path if it is a local path, and otherwise "/".
func toLocalPath(path string) string {
	if localPathPattern.MatchString(path) {
		return path
	}
	return "/"
}

func (r *request) getNextPath() string { return toLocalPath(r.QueryParam("next")) }

func (s *server) showSignIn(r *request) error {
	if r.principal.HasAccount() {
		return r.redirect(r.getNextPath())
	}
	hasOwner, err := s.Store.Auth.HasOwner(r.ctx)
	if err != nil {
		return err
	}
	return r.render(views.SignInPage(views.SignIn{
		Methods: s.getSignInMethods(), NextPath: r.getNextPath(), HasOwner: hasOwner, HasSessionExpired: r.readCookie(sessionKindCookie) == accountSession,
	}))
}

func (s *server) signIn(r *request) error {
	if err := s.requirePasswords(); err != nil {
		return err
	}
	token, err := s.Store.Auth.SignIn(r.ctx, r.FormValue("email"), r.FormValue("password"), r.getClientInfo())
	if err != nil {
		return r.render(views.SignInPage(views.SignIn{Form: r.formWithError(err), Methods: s.getSignInMethods(), NextPath: r.getNextPath(), HasOwner: true}))
	}
	return s.startSession(r, token, r.getNextPath())
}

// startSession revokes the browser's previous sessions, sets the session cookie to token, and redirects to path.
func (s *server) startSession(r *request, token, path string) error {
	if err := s.Store.Auth.SignOut(r.ctx, r.readCookie(sessionCookie)); err != nil {
		return err
	}
	if err := r.endPortalSessions(r.listPortalCookies()); err != nil {
		return err
	}
	r.setCookie(sessionCookie, token, auth.SessionLifetime)
	return r.redirect(path)
}

// signOut ends the guest's session on the query's site or, without a site, the session that the request has.
func (s *server) signOut(r *request) error {
	name := cmp.Or(r.sessionCookieName, sessionCookie)
	if slug := r.QueryParam("site"); slug != "" {
		if err := r.authenticate(slug); err != nil && !models.IsKind(err, models.Unauthorized) {
			return err
		}
		// A guest's session from 0.1.0 is in the account's cookie.
		if name = portalCookiePrefix + slug; r.sessionCookieName == sessionCookie && !r.principal.HasAccount() {
			name = sessionCookie
		}
	}
	if err := r.endSession(name); err != nil {
		return err
	}
	r.clearCookie(sessionKindCookie)
	if name == r.sessionCookieName && r.principal.ReturnURL != "" {
		r.principal.SessionID = models.ID{} // so that render does not set sessionKindCookie again
		return r.render(views.PortalSignedOutPage())
	}
	return r.redirectWithFlash(r.getNextPath(), "You are signed out.")
}
