package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/web/browsertest"
	"postern/web/webtest"
)

func waitForPath(t *testing.T, page *browsertest.Page, path string) {
	t.Helper()
	page.WaitUntil(fmt.Sprintf("location.pathname === %q", path))
}

func TestSetup_SignOutAndSignInWorkByKeyboard(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	page := browser.Open(app.NewClient(), "/")
	page.WaitForText("Postern has no owner yet")
	page.CheckRendering("sign-in")

	link, err := app.Store.Auth.CreateSetupLink(t.Context())
	require.NoError(t, err)
	page.Navigate(link.Path)
	page.PressKeys(kb.Tab + webtest.OwnerEmail + kb.Tab + "short" + kb.Enter)
	page.WaitForText("needs at least 8 characters")
	assert.Equal(t, webtest.OwnerEmail, page.GetText("#email"))
	page.CheckRendering("setup")
	page.WaitUntil(`document.activeElement.id === "password"`)
	page.PressKeys(webtest.Password + kb.Enter)
	waitForPath(t, page, app.Path(""))

	page.Navigate("/account")
	page.PressKeys(kb.Tab + kb.Enter) // the skip link
	page.WaitUntil(`document.activeElement.id === "content"`)
	page.PressKeys(kb.Tab + webtest.Password + kb.Tab + "a new password" + kb.Enter)
	page.WaitForText("Password changed.")

	page.Click(".user-button")
	page.PressKeys(kb.Tab + kb.Tab + kb.Enter)
	page.WaitForText("You are signed out.")
	page.PressKeys(kb.Tab + webtest.OwnerEmail + kb.Tab + "a new password" + kb.Enter)
	waitForPath(t, page, app.Path(""))
}

func TestRevokeSession_SignsOutOtherBrowser(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	current, other := app.SignInOwner(), app.NewClient()
	other.Header.Set("User-Agent", "<i>"+strings.Repeat(longThai, 9))
	other.Post("/sign-in", "email", webtest.OwnerEmail, "password", webtest.Password)
	require.Equal(t, http.StatusOK, other.Get("/account").Status)

	page := browser.Open(current, "/account")
	page.WaitForText("<i>" + longThai)
	page.CheckRendering("account")
	page.ClickLabel("Revoke")
	page.ClickLabel("Revoke session")
	page.WaitForText("Session revoked.")
	assert.Equal(t, http.StatusSeeOther, other.Get("/account").Status)
}

func TestPortalPage_AutoSubmitsUnlessSignedIn(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	guest := browser.Open(app.NewClient(), createPortalPath(t, app))
	waitForPath(t, guest, app.Path(""))
	guest.Navigate(app.Path("/audit"))
	assert.Contains(t, guest.GetText(".top-bar"), longThai)
	guest.CheckRendering("guest")

	user := browser.Open(app.SignInOwner(), createPortalPath(t, app))
	user.WaitForText(webtest.OwnerEmail + " stays signed in")
	user.CheckRendering("portal")
	user.ClickLabel("Continue")
	waitForPath(t, user, app.Path(""))
}

func TestNavigation_ListsOnlyAuthorizedSections(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	assert.NotContains(t, app.SignInAs(models.Operator).Get(app.Path("/audit")).Body, app.Path("/keys"))
	admin := app.SignInAdmin().Get(app.Path("/audit")).Body
	assert.Contains(t, admin, app.Path("/keys"))
	assert.NotContains(t, admin, `href="/sites"`)
}
