package web

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"postern/models"
	"postern/models/auth"
	"postern/models/idempotency"
	"postern/views"
)

func (s *server) loadMembers(r *request) (page views.Members, err error) {
	if page.List, err = s.Store.Auth.ListMembers(r.ctx, r.site); err != nil {
		return page, err
	}
	if page.Invitations, err = s.Store.Auth.ListInvitations(r.ctx, r.site); err != nil {
		return page, err
	}
	page.Guests, err = s.Store.Auth.ListPortalSessions(r.ctx, r.site)
	return page, err
}

func (s *server) showMembers(r *request) error {
	page, err := s.loadMembers(r)
	if err != nil {
		return err
	}
	return r.render(views.MembersPage(page))
}

func (s *server) createInvitation(r *request) error {
	page, err := s.loadMembers(r)
	if err != nil {
		return err
	}
	link, err := r.createInvitationOnce(func(ctx context.Context) (auth.Link, error) {
		return s.Store.Auth.CreateInvitation(ctx, r.site, r.actor(), models.Role(r.FormValue("role")), r.FormValue("name"))
	})
	if err != nil {
		page.Form = r.formWithError(err)
		return r.render(views.MembersPage(page))
	}
	page.Created, page.BaseURL = link, s.getBaseURL(r)
	if link.Path != "" && !slices.ContainsFunc(page.Invitations, func(listed auth.Link) bool { return listed.ID == link.ID }) {
		page.Invitations = slices.Insert(page.Invitations, 0, link)
	}
	return r.render(views.MembersPage(page))
}

// createInvitationOnce calls create once for each idempotency key. The link's Path is empty if it can no longer be shown.
func (r *request) createInvitationOnce(create func(context.Context) (auth.Link, error)) (auth.Link, error) {
	result, err := r.createOnce(idempotency.Operation[auth.Link]{
		Create: func(ctx context.Context) (auth.Link, string, error) {
			link, err := create(ctx)
			return link, link.Path, err
		},
		IsSecretCurrent: func(ctx context.Context, _ auth.Link, path string) (bool, error) {
			return r.server.Store.Auth.IsLinkUsable(ctx, auth.InviteLink, path)
		},
	})
	link := result.Value
	link.Path = result.Secret
	return link, err
}

func (s *server) changeRole(r *request) error {
	role, err := models.ParseRole(r.FormValue("role"))
	if err != nil {
		return err
	}
	if err := s.Store.Auth.ChangeRole(r.ctx, r.site, r.principal, r.parseNumericID(), role, r.readKeyDecisions()); err != nil {
		return r.askForKeyDecisions(err, role)
	}
	if r.parseNumericID() == r.principal.UserID && role != models.Admin {
		return r.redirectWithFlash(r.sitePath(""), "Your role is now %s.", role)
	}
	return r.redirectWithFlash(r.sitePath("/members"), "Role changed.")
}

func (s *server) removeMember(r *request) error {
	if err := s.Store.Auth.RemoveMember(r.ctx, r.site, r.principal, r.parseNumericID(), r.readKeyDecisions()); err != nil {
		return r.askForKeyDecisions(err, "")
	}
	if r.parseNumericID() == r.principal.UserID {
		return r.redirectWithFlash("/", "You have left %s.", r.site.Slug)
	}
	return r.redirectWithFlash(r.sitePath("/members"), "Member removed.")
}

func (r *request) readKeyDecisions() auth.KeyDecisions {
	decisions := auth.KeyDecisions{}
	for name := range r.Request().PostForm {
		if id, err := strconv.ParseInt(strings.TrimPrefix(name, views.KeyDecisionPrefix), 10, 64); err == nil {
			decisions[id] = auth.KeyDecision(r.FormValue(name))
		}
	}
	return decisions
}

// askForKeyDecisions redirects to the form for them if err asks for it, and otherwise returns err. newRole is empty for a removal.
func (r *request) askForKeyDecisions(err error, newRole models.Role) error {
	if !errors.Is(err, auth.ErrKeyDecisionRequired) {
		return err
	}
	return r.redirect(r.sitePath(fmt.Sprintf("/members/%d/keys?role=%s", r.parseNumericID(), newRole)))
}

func (s *server) showKeyDecisions(r *request) (err error) {
	var page views.Demotion
	if role := r.QueryParam("role"); role != "" {
		if page.NewRole, err = models.ParseRole(role); err != nil {
			return err
		}
	}
	if page.Member, err = s.Store.Auth.GetMember(r.ctx, r.site, r.parseNumericID()); err != nil {
		return err
	}
	if page.Keys, err = s.Store.Auth.ListManageKeys(r.ctx, r.site, page.Member); err != nil {
		return err
	}
	if len(page.Keys) == 0 || page.Member.Role != models.Admin {
		return r.redirect(r.sitePath("/members"))
	}
	return r.render(views.DemotionPage(page))
}

func (s *server) revokeInvitation(r *request) error {
	id, err := models.ParseID("invitation", r.Param("id"))
	if err != nil {
		return err
	}
	if err := s.Store.Auth.RevokeInvitation(r.ctx, r.site, r.actor(), id); err != nil {
		return err
	}
	return r.redirectWithFlash(r.sitePath("/members"), "Invitation revoked.")
}

func (s *server) revokeGuest(r *request) error {
	id, err := models.ParseID("session", r.Param("id"))
	if err != nil {
		return err
	}
	if err := s.Store.Auth.RevokePortalSession(r.ctx, r.site, r.actor(), id); err != nil {
		return err
	}
	return r.redirectWithFlash(r.sitePath("/members"), "Session revoked.")
}
