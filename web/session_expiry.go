package web

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"postern/views"
)

// sessionKindCookie outlives the session and grants nothing. It distinguishes an expired session from a first visit,
// and a guest, who cannot sign in, from a user.
const (
	sessionKindCookie   = "postern_session_kind"
	sessionKindLifetime = 365 * 24 * time.Hour
	accountSession      = "account"
	guestSession        = "guest"
)

// rememberSessionKind sets sessionKindCookie if the request has a session of another kind than it names.
// An account's session takes precedence over a guest's beside it.
func (r *request) rememberSessionKind() {
	kind := guestSession
	if r.principal.HasAccount() || r.sessionCookieName != sessionCookie && r.readCookie(sessionCookie) != "" {
		kind = accountSession
	}
	if !r.principal.SessionID.IsZero() && r.readCookie(sessionKindCookie) != kind {
		r.setCookie(sessionKindCookie, kind, sessionKindLifetime)
	}
}

// getCurrentPage returns the route path and query of the page that the user is on, or is opening.
func (r *request) getCurrentPage() string {
	if r.Request().Method == get && !isPartialRequest(r) {
		return r.Request().URL.RequestURI()
	}
	page, err := url.Parse(r.Request().Referer())
	if err != nil {
		return "/"
	}
	return toLocalPath(strings.TrimPrefix(page.RequestURI(), r.getBasePath()))
}

// writeSignInRequired responds to a request that needs a session and has none.
func (r *request) writeSignInRequired() error {
	signInPath := "/sign-in"
	if page := r.getCurrentPage(); page != "/" {
		signInPath += "?next=" + url.QueryEscape(page)
	}
	isGuest := r.isEmbedded() || r.hasPortalCookie(r.Param("site")) || r.readCookie(sessionKindCookie) == guestSession
	switch {
	case isPartialRequest(r):
		return writeHTML(r, http.StatusUnauthorized, r.buildLayoutData(), views.ExpiredSessionFragment(signInPath, isGuest))
	case isGuest:
		return writeHTML(r, http.StatusUnauthorized, r.buildLayoutData(), views.ExpiredGuestPage(signInPath))
	case r.Request().Method == post:
		return r.redirectWithFlash(signInPath, "Nothing was changed. Sign in, then try again.")
	}
	return r.redirect(signInPath)
}
