package oidc_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/web"
	"postern/web/browsertest"
	"postern/web/webtest"
)

const startPath = "/oidc/start"

func disablePasswords(config *web.Config) { config.PasswordsDisabled = true }

func (f *fixture) createInvitation(by models.Actor) auth.Link {
	f.t.Helper()
	link, err := f.Store.Auth.CreateInvitation(f.t.Context(), f.Site, by, models.Operator, "Guest")
	require.NoError(f.t, err)
	return link
}

func TestSignOn_AdmitsOnlyByInvitationOrGroup(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.people.Store("ann", person{"ann@example.com", true, []string{"unmapped", "other"}})
	f.requireRefusal(startPath, "ann", "You have no role here")
	_, err := f.Store.Auth.GetUser(t.Context(), "ann@example.com")
	require.True(t, models.IsKind(err, models.NotFound))

	link := f.createInvitation(models.CommandLine)
	assert.Equal(t, http.StatusOK, f.signIn(link.Path+"/oidc", "ann").Get(f.Path("")).Status)
	assert.Equal(t, http.StatusNotFound, f.NewClient().Post(link.Path+"/oidc").Status)

	f.people.Store("ann", person{email: "renamed@example.com"})
	ann := f.signIn(startPath, "ann")
	assert.Contains(t, ann.Get("/account").Body, "ann@example.com")
	assert.Equal(t, http.StatusForbidden, ann.Get("/sites").Status, "the first account is no owner")
	assert.Contains(t, f.NewClient().Post("/sign-in", "email", "ann@example.com", "password", "").Body, "the password is wrong")
}

func TestSignOn_ReplacesGroupRolesAtEachSignIn(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	signInWithGroups := func(groups ...string) *webtest.Client {
		f.people.Store("ann", person{"ann@example.com", true, groups})
		return f.signIn(startPath, "ann")
	}
	firstSession := signInWithGroups("on-call", "sre")
	listAccessiblePages := func() (paths []string) {
		for _, path := range []string{"/sites", "/usage", f.Path("/keys"), f.Path("")} {
			if firstSession.Get(path).Status == http.StatusOK {
				paths = append(paths, path)
			}
		}
		return paths
	}
	assert.Len(t, listAccessiblePages(), 4)
	signInWithGroups("cn=dev,dc=example", "support")
	assert.Equal(t, []string{f.Path("/keys"), f.Path("")}, listAccessiblePages())
	invitation := f.createInvitation("ann@example.com")
	signInWithGroups("on-call")
	assert.Equal(t, []string{"/usage", f.Path("")}, listAccessiblePages())
	assert.Equal(t, http.StatusNotFound, f.NewClient().Get(invitation.Path).Status)
	signInWithGroups("support")
	assert.Equal(t, []string{f.Path("")}, listAccessiblePages())

	f.people.Store("ann", person{"ann@example.com", true, nil})
	f.requireRefusal(startPath, "ann", "You have no role here")
	assert.Empty(t, listAccessiblePages())
}

func TestSignOn_TakesOverAccountOnlyIfBothSidesVerified(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	_, err := f.Store.Auth.AddInstallationUser(t.Context(), models.CommandLine, "kim@example.com", webtest.Password, models.Owner)
	require.NoError(t, err)
	f.SignInMember(f.Site, models.Admin, "invited@example.com")
	groups := []string{"support"}
	f.people.Store("unverified", person{"kim@example.com", false, groups})
	f.people.Store("kelvin", person{"\u212aim@example.com", true, groups})
	f.people.Store("invited", person{"invited@example.com", true, groups})
	for _, subject := range []string{"unverified", "kelvin", "invited"} {
		f.requireRefusal(startPath, subject, "not verified on both sides")
		f.requireRefusal(f.createInvitation(models.CommandLine).Path+"/oidc", subject, "not verified on both sides")
	}
	f.people.Store("kim", person{"Kim@example.com", true, nil})
	f.requireRefusal(startPath, "kim", "You have no role here")
	f.people.Store("kim", person{"Kim@example.com", true, groups})
	assert.Equal(t, http.StatusOK, f.signIn(startPath, "kim").Get("/sites").Status)
	f.people.Store("successor", person{"kim@example.com", true, groups})
	f.requireRefusal(startPath, "successor", "has an identity already")
}

func TestSignOn_LinksIdentityUntilPasswordReset(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	member, other := f.SignInMember(f.Site, models.Operator, "ann@example.com"), f.SignInAdmin()
	f.people.Store("ann", person{"elsewhere@example.com", false, []string{"on-call"}})
	require.Equal(t, "/hooks/account", f.runFlow(member, "/account/identity", "ann").Header.Get("Location"))
	assert.Equal(t, http.StatusConflict, f.runFlow(other, "/account/identity", "ann").Status)
	linked := f.signIn(startPath, "ann")
	assert.Contains(t, linked.Get("/account").Body, "ann@example.com")
	assert.Equal(t, http.StatusOK, linked.Get("/usage").Status)

	f.NewClient().Post("/sign-in", "email", "ann@example.com", "password", webtest.Password)
	assert.Equal(t, http.StatusForbidden, linked.Get("/usage").Status, "a password proves no group")

	f.people.Store("ann", person{email: "elsewhere@example.com"})
	f.signIn(startPath, "ann")
	require.NoError(t, f.Store.Auth.ResetPassword(t.Context(), "ann@example.com", webtest.Password))
	f.requireRefusal(startPath, "ann", "You have no role here")
}

func TestSignOn_ChecksStateNonceAndCodeChallenge(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.people.Store("ann", person{"ann@example.com", true, []string{"sre"}})
	for parameter, expectedStatus := range map[string]int{"state": http.StatusBadRequest, "nonce": http.StatusForbidden, "code_challenge": http.StatusForbidden} {
		client := f.NewClient()
		providerURL := f.beginFlow(client, startPath)
		query := providerURL.Query()
		require.NotEmpty(t, query.Get(parameter))
		query.Set(parameter, strings.Repeat("x", 43))
		providerURL.RawQuery = query.Encode()
		assert.Equal(t, expectedStatus, client.Get(f.authenticate(providerURL, "ann")).Status, parameter)
		assert.Equal(t, http.StatusSeeOther, client.Get("/account").Status, parameter)
	}
	client := f.NewClient()
	callback := f.authenticate(f.beginFlow(client, startPath+"?next=//example.com"), "ann")
	assert.Equal(t, http.StatusBadRequest, f.NewClient().Get(callback).Status, "another browser")
	assert.Equal(t, "/hooks/", client.Get(callback).Header.Get("Location"))
	assert.Equal(t, http.StatusBadRequest, client.Get(callback).Status, "a replay")
}

func TestSignOn_FinishesOnAnotherReplica(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.people.Store("ann", person{"ann@example.com", true, []string{"sre"}})
	client, replica := f.NewClient(), f.newReplica()
	callback := f.authenticate(f.beginFlow(client, startPath+"?next=/sites"), "ann")
	f.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { replica.ServeHTTP(w, r) })
	assert.Equal(t, "/hooks/sites", client.Get(callback).Header.Get("Location"))
	assert.Equal(t, http.StatusOK, client.Get("/sites").Status)
}

func TestPasswordsDisabled_SignInLinkWorksDuringProviderOutage(t *testing.T) {
	t.Parallel()
	f := newFixture(t, disablePasswords)
	f.isProviderDown.Store(true)
	setup, err := f.Store.Auth.CreateSetupLink(t.Context())
	require.NoError(t, err)
	client := f.NewClient()
	assert.Equal(t, http.StatusForbidden, client.Post(setup.Path, "email", "ann@example.com", "password", webtest.Password).Status)
	_, err = f.Store.Auth.AddInstallationUser(t.Context(), models.CommandLine, "ann@example.com", webtest.Password, models.Owner)
	require.NoError(t, err)
	for _, path := range []string{"/sign-in", f.createInvitation(models.CommandLine).Path} {
		assert.NotContains(t, client.Get(path).Body, `type="password"`)
		assert.Equal(t, http.StatusForbidden, client.Post(path, "email", "ann@example.com", "password", webtest.Password).Status)
	}
	response := client.Post(startPath)
	assert.Equal(t, http.StatusServiceUnavailable, response.Status)
	assert.Contains(t, response.Body, "identity provider cannot be reached")

	link, err := f.Store.Auth.CreateSignInLink(t.Context(), "Ann@example.com")
	require.NoError(t, err)
	assert.Contains(t, client.Get(link.Path).Body, "ann@example.com")
	client.Post(link.Path)
	assert.Equal(t, http.StatusOK, client.Get("/owners").Status)
	assert.Equal(t, http.StatusNotFound, f.NewClient().Post(link.Path).Status)
	assert.Equal(t, http.StatusForbidden, client.Post("/account", "current", webtest.Password, "password", webtest.Password).Status)

	f.isProviderDown.Store(false)
	f.people.Store("bob", person{"bob@example.com", true, []string{"support"}})
	f.signIn(startPath, "bob")
}

func TestSignOn_CreatesOwnersInChromium(t *testing.T) {
	f := newFixture(t)
	browser := browsertest.New(t)
	signOn := func(page *browsertest.Page, subject string) {
		f.people.Store(subject, person{email: subject + "@example.com", isVerified: true})
		page.ClickLabel("Use single sign-on")
		page.TypeText("#username", subject)
		page.TypeText("#password", providerPassword)
		page.Click("button[type=submit]")
		page.WaitForText(subject + "@example.com")
	}
	setup, err := f.Store.Auth.CreateSetupLink(t.Context())
	require.NoError(t, err)
	signOn(browser.Open(f.NewClient(), "/hooks"+setup.Path), "ann")

	page := browser.Open(f.NewClient(), "/hooks/owners")
	page.CheckRendering("single-sign-on")
	signOn(page, "ann")
	page.TypeText("#name", "Bob")
	page.SelectOption("#role", "owner")
	page.ClickLabel("Create link")
	page.WaitForText("Send this link to Bob")
	page.CheckRendering("owners")

	page = browser.Open(f.NewClient(), strings.TrimPrefix(strings.TrimSpace(page.GetText("#created pre")), f.URL))
	page.WaitForText("invites you to all sites as owner")
	signOn(page, "bob")
	page.Navigate("/hooks/account")
	page.WaitForText("Linked to your identity")
	page.CheckRendering("account-identity")
	page.Navigate("/hooks/owners")
	page.WaitForText("Owners and observers")
}
