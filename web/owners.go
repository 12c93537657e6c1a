package web

import (
	"context"
	"errors"
	"fmt"

	"postern/models"
	"postern/models/auth"
	"postern/views"
)

func (s *server) registerOwnerRoutes() {
	s.addRoute(get, "/owners", accessOwner, s.showOwners)
	s.addRoute(post, "/owners", accessOwner, s.createInstallationInvitation)
	s.addRoute(get, "/owners/:id/keys", accessOwner, s.showOwnerKeyDecisions)
	s.addRoute(post, "/owners/:id/remove", accessOwner, s.removeInstallationUser)
	s.addRoute(post, "/owners/invitations/:id/revoke", accessOwner, s.revokeInstallationInvitation)
}

func (s *server) showOwners(r *request) error { return s.renderOwners(r, views.Owners{}) }

func (s *server) renderOwners(r *request, page views.Owners) (err error) {
	if page.Users, err = s.Store.Auth.ListInstallationUsers(r.ctx); err != nil {
		return err
	}
	if page.Invitations, err = s.Store.Auth.ListInstallationInvitations(r.ctx); err != nil {
		return err
	}
	return r.render(views.OwnersPage(page))
}

func (s *server) createInstallationInvitation(r *request) error {
	link, err := r.createInvitationOnce(func(ctx context.Context) (auth.Link, error) {
		return s.Store.Auth.CreateInstallationInvitation(ctx, r.actor(), models.Role(r.FormValue("role")), r.FormValue("name"))
	})
	if err != nil {
		return s.renderOwners(r, views.Owners{Form: r.formWithError(err)})
	}
	return s.renderOwners(r, views.Owners{Created: link, BaseURL: s.getBaseURL(r)})
}

func (s *server) revokeInstallationInvitation(r *request) error {
	id, err := models.ParseID("invitation", r.Param("id"))
	if err != nil {
		return err
	}
	if err := s.Store.Auth.RevokeInstallationInvitation(r.ctx, r.actor(), id); err != nil {
		return err
	}
	return r.redirectWithFlash("/owners", "Invitation revoked.")
}

func (s *server) removeInstallationUser(r *request) error {
	userID, nextPath := r.parseNumericID(), "/owners"
	err := s.Store.Auth.RemoveInstallationUser(r.ctx, r.actor(), userID, r.readKeyDecisions())
	if errors.Is(err, auth.ErrKeyDecisionRequired) {
		return r.redirect(fmt.Sprintf("/owners/%d/keys", userID))
	} else if err != nil {
		return err
	}
	if userID == r.principal.UserID {
		nextPath = "/"
	}
	return r.redirectWithFlash(nextPath, "Role removed.")
}

func (s *server) showOwnerKeyDecisions(r *request) error {
	user, err := s.Store.Auth.GetInstallationUser(r.ctx, r.parseNumericID())
	if err != nil {
		return err
	}
	keys, err := s.Store.Auth.ListOwnerManageKeys(r.ctx, user)
	if err != nil {
		return err
	}
	if len(keys) == 0 || user.GetInstallationRole() != models.Owner {
		return r.redirect("/owners")
	}
	return r.render(views.OwnerRemovalPage(user, keys))
}
