package web

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"time"

	"postern/models"
	"postern/models/auth"
	"postern/views"
	"postern/web/oidc"
)

const (
	oidcCallbackPath = "/oidc/callback"
	// pendingSignOnCookie holds a pendingSignOn, so that any replica can serve the callback.
	pendingSignOnCookie   = "postern_oidc"
	pendingSignOnLifetime = 15 * time.Minute
	// maxNextPathBytes keeps that cookie under the 4,096 bytes that browsers accept.
	maxNextPathBytes = 2000
	// signOnTimeout covers discovery, the token, key and UserInfo requests, and the database.
	signOnTimeout = 25 * time.Second
)

var (
	errSignOnNotConfigured = models.NewError(models.NotFound, "single_sign_on_not_configured", "Single sign-on is not set up here.")
	errSignOnExpired       = models.NewError(models.Malformed, "single_sign_on_expired", "This sign-in has expired, or began in another browser or tab. Start again.")
	errPasswordsDisabled   = models.NewError(models.Forbidden, "passwords_disabled", "Passwords are turned off here. Use single sign-on.")
)

// pendingSignOn is a flow and its purpose. The zero purpose is a plain sign-in.
type pendingSignOn struct {
	Flow     oidc.Flow `json:"flow"`
	NextPath string    `json:"next_path"`
	// LinkKind and LinkToken name the setup link or the invitation to redeem.
	LinkKind  auth.LinkKind `json:"link_kind,omitempty"`
	LinkToken string        `json:"link_token,omitempty"`
	// SessionID is the session whose account the identity is linked to.
	SessionID string `json:"session_id,omitempty"`
}

// getStartPath returns the route path of the page where the flow began.
func (p pendingSignOn) getStartPath() string {
	switch {
	case p.SessionID != "":
		return "/account"
	case p.LinkKind != "":
		return toLocalPath("/" + string(p.LinkKind) + "/" + p.LinkToken)
	}
	return "/sign-in?next=" + url.QueryEscape(toLocalPath(p.NextPath))
}

func (s *server) registerSignOnRoutes() {
	s.addRoute(get, "/sign-in/:token", accessPublic, s.showSignInLink)
	s.addRoute(post, "/sign-in/:token", accessPublic, s.redeemSignInLink)
	s.addRoute(post, "/oidc/start", accessPublic, s.beginSignIn)
	s.addRoute(post, "/setup/:token/oidc", accessPublic, s.newLinkSignOnHandler(auth.SetupLink))
	s.addRoute(post, "/invite/:token/oidc", accessPublic, s.newLinkSignOnHandler(auth.InviteLink))
	s.addRoute(post, "/account/identity", accessAccount, s.beginIdentityLink)
	s.addRoute(get, oidcCallbackPath, accessPublic, s.finishSignOn).timeout = signOnTimeout
}

func (s *server) getSignInMethods() views.SignInMethods {
	return views.SignInMethods{HasPasswords: !s.PasswordsDisabled, HasSingleSignOn: s.OIDC != nil}
}

func (s *server) requirePasswords() error {
	return forbidUnless(!s.PasswordsDisabled, errPasswordsDisabled)
}

func (s *server) beginSignIn(r *request) error {
	return s.beginSignOn(r, pendingSignOn{NextPath: r.getNextPath()})
}

func (s *server) beginIdentityLink(r *request) error {
	return s.beginSignOn(r, pendingSignOn{SessionID: r.principal.SessionID.String()})
}

func (s *server) newLinkSignOnHandler(kind auth.LinkKind) func(*request) error {
	return func(r *request) error {
		pending := pendingSignOn{LinkKind: kind, LinkToken: r.Param("token")}
		link, err := s.loadLink(r, kind)
		if err != nil {
			return r.renderSignOnError(pending, err)
		}
		pending.NextPath = getInvitationTarget(link)
		return s.beginSignOn(r, pending)
	}
}

// beginSignOn navigates by a Refresh header. The policy form-action 'self' would block a redirect, and also each of the
// provider's own redirects to another origin.
func (s *server) beginSignOn(r *request, pending pendingSignOn) error {
	if s.OIDC == nil {
		return errSignOnNotConfigured
	}
	if len(pending.NextPath) > maxNextPathBytes {
		pending.NextPath = "/"
	}
	flow, providerURL, err := s.OIDC.BeginFlow(r.ctx, s.getBaseURL(r)+oidcCallbackPath)
	if err != nil {
		s.Log.Warn("single sign-on failed", "error", err)
		return r.renderSignOnError(pending, models.NewError(models.Unavailable, "identity_provider_unavailable", "The identity provider cannot be reached. Try again in a moment."))
	}
	pending.Flow = flow
	encoded, err := json.Marshal(pending)
	if err != nil {
		return err
	}
	r.setCookie(pendingSignOnCookie, base64.RawURLEncoding.EncodeToString(encoded), pendingSignOnLifetime)
	r.Response().Header().Set("Refresh", "0; url="+providerURL)
	return r.render(views.ProviderRedirectPage(providerURL))
}

// popPendingSignOn clears the cookie only if its state matches, so that a forged callback cannot cancel a sign-in.
func (r *request) popPendingSignOn() (pending pendingSignOn, found bool) {
	encoded, err := base64.RawURLEncoding.DecodeString(r.readCookie(pendingSignOnCookie))
	if err != nil || json.Unmarshal(encoded, &pending) != nil || !pending.Flow.MatchesState(r.QueryParam("state")) {
		return pendingSignOn{}, false
	}
	r.clearCookie(pendingSignOnCookie)
	return pending, true
}

func (s *server) finishSignOn(r *request) error {
	if s.OIDC == nil {
		return errSignOnNotConfigured
	}
	pending, found := r.popPendingSignOn()
	if !found || pending.SessionID != "" && (!r.principal.HasAccount() || pending.SessionID != r.principal.SessionID.String()) {
		return r.renderSignOnError(pending, errSignOnExpired)
	}
	identity, err := s.OIDC.FinishFlow(r.ctx, pending.Flow, s.getBaseURL(r)+oidcCallbackPath, r.QueryParams())
	if err != nil {
		s.Log.Warn("single sign-on failed", "error", err)
		return r.renderSignOnError(pending, models.NewError(models.Forbidden, "identity_not_confirmed", "The identity provider did not confirm who you are. The cause is in the server's log."))
	}
	if pending.SessionID != "" {
		if err := s.Store.Auth.LinkIdentity(r.ctx, r.principal, identity); err != nil {
			return r.renderSignOnError(pending, err)
		}
		return r.redirectWithFlash("/account", "Identity linked.")
	}
	token, err := s.signInWithIdentity(r, pending, identity)
	if err != nil {
		return r.renderSignOnError(pending, err)
	}
	return s.startSession(r, token, toLocalPath(pending.NextPath))
}

func (s *server) signInWithIdentity(r *request, pending pendingSignOn, identity auth.Identity) (string, error) {
	if pending.LinkKind == "" {
		return s.Store.Auth.SignInWithIdentity(r.ctx, identity, nil, r.getClientInfo())
	}
	link, err := s.Store.Auth.GetLink(r.ctx, pending.LinkKind, pending.LinkToken)
	if err != nil {
		return "", err
	}
	return s.Store.Auth.SignInWithIdentity(r.ctx, identity, &link, r.getClientInfo())
}

func (r *request) renderSignOnError(pending pendingSignOn, err error) error {
	return r.render(views.SignOnErrorPage(r.formWithError(err), pending.getStartPath()))
}
