package web

import (
	"slices"

	"postern/models"
	"postern/views"
)

func (s *server) showAccount(r *request) error { return s.renderAccount(r, views.Form{}) }

func (s *server) renderAccount(r *request, form views.Form) error {
	sessions, err := s.Store.Auth.ListSessions(r.ctx, r.principal)
	if err != nil {
		return err
	}
	user, err := s.Store.Auth.GetUser(r.ctx, r.principal.Name)
	if err != nil {
		return err
	}
	issuers, err := s.Store.Auth.ListIdentityIssuers(r.ctx, r.principal)
	if err != nil {
		return err
	}
	issuers = slices.DeleteFunc(issuers, func(issuer string) bool { return s.OIDC == nil || !s.OIDC.HasIssuer(issuer) })
	methods := s.getSignInMethods()
	methods.HasPasswords = methods.HasPasswords && user.PasswordHash != ""
	return r.render(views.AccountPage(sessions, methods, issuers, form))
}

func (s *server) changePassword(r *request) error {
	if err := s.requirePasswords(); err != nil {
		return err
	}
	if err := s.Store.Auth.ChangePassword(r.ctx, r.principal, r.FormValue("current"), r.FormValue("password"), r.getClientInfo()); err != nil {
		return s.renderAccount(r, r.formWithError(err))
	}
	return r.redirectWithFlash("/account", "Password changed.")
}

func (s *server) revokeSession(r *request) error {
	id, err := models.ParseID("session", r.Param("id"))
	if err != nil {
		return err
	}
	if err := s.Store.Auth.RevokeSession(r.ctx, r.principal, id); err != nil {
		return err
	}
	return r.redirectWithFlash("/account", "Session revoked.")
}
