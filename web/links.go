package web

import (
	"postern/models/auth"
	"postern/views"
)

// loadLink returns the link for the token in the path, without redeeming it.
func (s *server) loadLink(r *request, kind auth.LinkKind) (auth.Link, error) {
	return s.Store.Auth.GetLink(r.ctx, kind, r.Param("token"))
}

func (s *server) showSetup(r *request) error {
	link, err := s.loadLink(r, auth.SetupLink)
	if err != nil {
		return err
	}
	return r.render(views.SetupPage(link, s.getSignInMethods(), views.Form{}))
}

func (s *server) createOwner(r *request) error {
	link, err := s.loadLink(r, auth.SetupLink)
	if err != nil {
		return err
	}
	if err := s.requirePasswords(); err != nil {
		return err
	}
	token, err := s.Store.Auth.CreateOwner(r.ctx, link, r.FormValue("email"), r.FormValue("password"), r.getClientInfo())
	if err != nil {
		return r.render(views.SetupPage(link, s.getSignInMethods(), r.formWithError(err)))
	}
	return s.startSession(r, token, r.getNextPath())
}

func (s *server) showInvitation(r *request) error {
	link, err := s.loadLink(r, auth.InviteLink)
	if err != nil {
		return err
	}
	return r.render(views.InvitationPage(link, s.getSignInMethods(), views.Form{}))
}

// getInvitationTarget returns the route path that follows the redemption of link.
func getInvitationTarget(link auth.Link) string {
	if link.SiteID == 0 {
		return "/"
	}
	return views.SitePath(link.Site.Slug, "")
}

func (s *server) acceptInvitation(r *request) error {
	link, err := s.loadLink(r, auth.InviteLink)
	if err != nil {
		return err
	}
	nextPath := getInvitationTarget(link)
	if r.principal.HasAccount() {
		if err := s.Store.Auth.AcceptInvitationAsUser(r.ctx, link, r.principal); err != nil {
			return r.render(views.InvitationPage(link, s.getSignInMethods(), r.formWithError(err)))
		}
		return r.redirect(nextPath)
	}
	if err := s.requirePasswords(); err != nil {
		return err
	}
	token, err := s.Store.Auth.AcceptInvitation(r.ctx, link, r.FormValue("email"), r.FormValue("password"), r.getClientInfo())
	if err != nil {
		return r.render(views.InvitationPage(link, s.getSignInMethods(), r.formWithError(err)))
	}
	return s.startSession(r, token, nextPath)
}

func (s *server) showSignInLink(r *request) error {
	link, err := s.loadLink(r, auth.SignInLink)
	if err != nil {
		return err
	}
	return r.render(views.SignInLinkPage(link))
}

func (s *server) redeemSignInLink(r *request) error {
	link, err := s.loadLink(r, auth.SignInLink)
	if err != nil {
		return err
	}
	token, err := s.Store.Auth.RedeemSignInLink(r.ctx, link, r.getClientInfo())
	if err != nil {
		return err
	}
	return s.startSession(r, token, "/")
}
