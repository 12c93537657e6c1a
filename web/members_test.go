package web_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/modeltest"
	"postern/web/browsertest"
	"postern/web/webtest"
)

func TestMembersPage_InvitesChangesRoleAndRemoves(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	app.SignInGuest(app.Site, models.Viewer, longThai)
	admin := browser.Open(app.SignInMember(app.Site, models.Admin, "admin@example.com"), app.Path("/members"))
	admin.ClickLabel("Remove")
	admin.ClickLabel("Remove member")
	admin.WaitForText("is the only admin of this site")

	admin.TypeText("#name", longThai)
	admin.SelectOption("#role", "operator")
	admin.ClickLabel("Create link")
	link := admin.GetText("#created code")
	admin.CheckRendering("members")

	invited := browser.Open(app.NewClient(), link)
	invited.WaitForText("admin@example.com invites you to this site as operator")
	invited.CheckRendering("invitation")
	invited.TypeText("#email", "A.Colleague@example.com")
	invited.TypeText("#password", webtest.Password)
	invited.ClickLabel("Join")
	waitForPath(t, invited, app.Path(""))
	invited.Navigate(app.Path("/keys"))
	invited.WaitForText("This needs the role admin, and yours is operator.")
	invited.CheckRendering("forbidden")

	admin.Navigate(app.Path("/members"))
	admin.SelectOption(`[aria-label="Role of a.colleague@example.com"]`, "admin")
	admin.ClickLabel("Change role")
	admin.WaitForText("Role changed.")
	invited.Navigate(app.Path("/keys"))
	invited.WaitForText("No keys yet")

	admin.ClickLabel("Remove")
	admin.ClickLabel("Remove member")
	admin.WaitForText("Member removed.")
	invited.Navigate("/")
	invited.WaitForText("has access to no site")
}

func TestAcceptInvitation_SignedInUserNeedsNoPassword(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	user := app.SignInMember(createSite(t, app, "other"), models.Admin, "a@example.com")
	link, err := app.Store.Auth.CreateInvitation(t.Context(), app.Site, modeltest.Actor, models.Viewer, "a")
	require.NoError(t, err)

	assert.Contains(t, user.Get(link.Path).Body, "Use another account")
	assert.Equal(t, http.StatusSeeOther, user.Post(link.Path).Status)
	assert.Equal(t, http.StatusOK, user.Get(app.Path("/audit")).Status)
	assert.Equal(t, http.StatusForbidden, user.Get(app.Path("/members")).Status)
}

func TestMembersPage_RevokesInvitationAndGuest(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	guest := app.SignInAs(models.Viewer)
	guests, err := app.Store.Auth.ListPortalSessions(t.Context(), app.Site)
	require.NoError(t, err)
	link, err := app.Store.Auth.CreateInvitation(t.Context(), app.Site, modeltest.Actor, models.Viewer, "a")
	require.NoError(t, err)

	admin := app.SignInAdmin()
	admin.Post(app.Path("/invitations/" + link.ID.String() + "/revoke"))
	admin.Post(app.Path("/guests/" + guests[0].ID.String() + "/revoke"))
	assert.Equal(t, http.StatusNotFound, app.NewClient().Get(link.Path).Status)
	assert.Equal(t, http.StatusUnauthorized, guest.WithHTMX().Get(app.Path("/audit")).Status)
}

func TestDemotionPage_AsksForEachManageKey(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	app.SignInMember(app.Site, models.Admin, "leaver@example.com")
	var keys []auth.APIKey
	for _, name := range []string{"Website", "Laptop"} {
		key, err := app.Store.Auth.CreateKey(t.Context(), app.Site, "leaver@example.com", name, auth.ScopeManage)
		require.NoError(t, err)
		keys = append(keys, key)
	}
	useKey := func(key auth.APIKey) error {
		_, err := app.Store.Auth.AuthenticateKey(t.Context(), key.Token, "main")
		return err
	}
	require.NoError(t, useKey(keys[0]))

	page := browser.Open(app.SignInAdmin(), app.Path("/members"))
	page.SelectOption(`[aria-label="Role of leaver@example.com"]`, "viewer")
	page.ClickLabel("Change role")
	page.WaitForText("Change leaver@example.com to viewer")
	page.ClickLabel("Cancel")
	page.ClickLabel("Remove")
	page.ClickLabel("Remove member")
	page.WaitForText("Nothing has changed yet.")
	assert.Contains(t, page.GetText("tbody tr:first-child"), "never")
	assert.NotContains(t, page.GetText("tbody tr:last-child"), "never")
	page.CheckRendering("demotion")

	page.SelectOption(`[aria-label^="Decision for Website"]`, "keep")
	page.SelectOption(`[aria-label^="Decision for Laptop"]`, "revoke")
	page.ClickLabel("Remove member")
	page.WaitForText("Member removed.")
	require.NoError(t, useKey(keys[0]))
	assert.True(t, models.IsKind(useKey(keys[1]), models.Unauthorized))
}

func TestGuest_SeesNoKeysOrMembers(t *testing.T) {
	t.Parallel()
	app, ctx := webtest.New(t), t.Context()
	member := app.SignInMember(app.Site, models.Admin, "marker@example.com")
	member.Post(app.Path("/members"), "name", "marker", "role", "viewer")
	key, err := app.Store.Auth.CreateKey(ctx, app.Site, "marker@example.com", "marker", auth.ScopeManage)
	require.NoError(t, err)
	access, err := app.Store.Auth.AuthenticateKey(ctx, key.Token, "main")
	require.NoError(t, err)
	paths := []string{"", "/audit"}
	for _, actor := range []models.Actor{access.Actor, "marker@example.com"} {
		receiver, _, err := app.Store.Receivers.CreateReceiver(ctx, app.Site, actor, models.ReceiverInput{URL: new("https://receiver.example/")})
		require.NoError(t, err)
		paths = append(paths, "/editor?edit="+receiver.ID.String())
	}
	for _, path := range paths[1:] {
		require.Contains(t, member.Get(app.Path(path)).Body, "marker", path)
	}

	for _, role := range models.Roles {
		guest := app.SignInAs(role)
		for _, path := range paths {
			response := guest.Get(app.Path(path))
			assert.Equal(t, http.StatusOK, response.Status, path)
			for _, hidden := range []string{"marker", app.Path("/keys"), app.Path("/members")} {
				assert.NotContains(t, response.Body, hidden, "%s %s", role, path)
			}
		}
		assert.Contains(t, guest.Get(app.Path("/audit")).Body, "an API key")
	}
}
