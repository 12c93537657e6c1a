package web_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/web/browsertest"
	"postern/web/webtest"
)

func expireSessions(t *testing.T, app *webtest.App) {
	t.Helper()
	require.NoError(t, app.Store.DB.WithContext(t.Context()).Exec(`UPDATE postern.sessions SET expires_at = now()`).Error)
}

func TestExpiredSession_ReturnsToCurrentPage(t *testing.T) {
	f := newWebhooksFixture(t)
	page := f.browser.Open(f.SignInOwner(), f.Path(""))
	page.WaitForText("No deliveries yet")
	expireSessions(t, f.App)
	page.SelectOption("#state", "failed")
	waitForTextIn(page, "#history-panel", "Your session has expired.")
	page.Click("#history-panel [data-sign-in]")

	page.WaitForText("Your session has expired or was revoked.")
	page.TypeText("#email", webtest.OwnerEmail)
	page.TypeText("#password", webtest.Password)
	page.PressKeys(kb.Enter)
	page.WaitForText("No deliveries match")
	assert.Equal(t, "?state=failed", browsertest.Eval[string](page, "location.search"))
}

func TestExpiredSession_PostReturnsToReferrer(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	owner := app.SignInOwner()
	expireSessions(t, app)
	owner.Header.Set("Referer", app.URL+"/sites?search=a")
	location := owner.Post("/sites/main/delete").Header.Get("Location")
	assert.Equal(t, "/sign-in?next="+url.QueryEscape("/sites?search=a"), location)
	assert.Contains(t, owner.Get(location).Body, "Nothing was changed.")
	assert.NotContains(t, app.NewClient().Get(location).Body, "session has expired", "a first visit")
}

func TestExpiredGuest_IsReferredToApplication(t *testing.T) {
	f := newWebhooksFixture(t)
	const hint = "Go back to the application that you came from"
	page := f.openPage(models.Viewer, "")
	page.WaitForText("No deliveries yet")
	expireSessions(t, f.App)
	page.ClickLabel("Reload history")
	waitForTextIn(page, "#history-panel", hint)
	for _, path := range []string{f.Path("/audit"), "/portal/used"} {
		page.Navigate(path)
		waitForTextIn(page, ".gate main", hint)
	}
	page.CheckRendering("link-expired")
}

func TestInvitation_OwnerDoesNotRedeemIt(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	owner := app.SignInOwner()
	link, err := app.Store.Auth.CreateInvitation(t.Context(), createSite(t, app, "other"), modeltest.Actor, models.Viewer, "Colleague")
	require.NoError(t, err)
	assert.Contains(t, owner.Get(link.Path).Body, "This invitation is still unused")
	assert.Equal(t, http.StatusConflict, owner.Post(link.Path).Status)
	assert.Equal(t, http.StatusSeeOther, app.NewClient().Post(link.Path, "email", "colleague@example.com", "password", webtest.Password).Status)
}
