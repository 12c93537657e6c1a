package web_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/views"
	"postern/web/browsertest"
	"postern/web/webtest"
)

func TestSitesPage_CreatesSearchesAndDeletes(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	_, err := app.Store.Auth.CreateAllSitesKey(t.Context(), models.CommandLine, "Billing", auth.ScopeManage)
	require.NoError(t, err)
	page := browser.Open(app.SignInOwner(), "/sites")

	page.TypeText("#slug", "my shop")
	page.ClickLabel("Create site")
	page.WaitForText("A slug is 1 to 63")
	assert.Equal(t, "my shop", page.GetText("#slug"))
	page.TypeText("#slug", " shop ")
	page.ClickLabel("Create site")
	page.WaitForText("Site shop created.")
	page.CheckRendering("sites")

	page.TypeText(".site-search input", "nothing")
	page.ClickLabel("Search")
	page.ClickLabel("Show all sites")
	page.ClickLabel("Delete")
	page.ClickLabel("Delete site")
	page.WaitForText("Site shop deleted.")
	assert.NotContains(t, page.GetText("tbody"), "shop")

	page.ClickLabel("Revoke")
	page.ClickLabel("Revoke key")
	page.WaitForText("There are none.")
}

func TestSiteSwitcher_SearchesManySites(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	executeSQL(t, app, `INSERT INTO postern.sites (slug) SELECT 'customer-' || generate_series(10000, 1, -1)`)
	page := browser.Open(app.SignInOwner(), app.Path("/audit"))

	page.PressKeys(kb.Tab + kb.Tab + kb.Tab + kb.Enter)
	page.WaitForText("There are more.")
	page.CheckRendering("switcher")
	page.PressKeys("Customer-42")
	page.WaitUntil(`document.querySelector("#site-choices a").innerText === "customer-42"`)
	page.PressKeys(kb.Tab + kb.Enter)
	waitForPath(t, page, views.SitePath("customer-42", ""))
}

func TestSiteSwitcher_ListsOnlyAccessibleSites(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	choices := app.SignInMember(createSite(t, app, "other"), models.Admin, "a@example.com").WithHTMX().Get("/site-choices").Body
	assert.Contains(t, choices, "/sites/other/")
	assert.NotContains(t, choices, "main")
}

func TestAuthorizeSite_NamesExactSlugOnlyToMembers(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	member := app.SignInMember(createSite(t, app, "org_Xy7"), models.Viewer, "a@example.com")
	assert.Equal(t, http.StatusOK, member.Get(views.SitePath("org_Xy7", "/audit")).Status)
	assert.Contains(t, member.WithHTMX().Get("/site-choices?search=xY").Body, "/sites/org_Xy7/")

	response := member.Get(views.SitePath("org_xY7", "/audit"))
	assert.Equal(t, http.StatusNotFound, response.Status)
	assert.Contains(t, response.Body, "the site org_Xy7 differs only in case")

	outsider := app.SignInMember(app.Site, models.Admin, "b@example.com")
	assert.Equal(t, outsider.Get(views.SitePath("missing", "/audit")).Body, outsider.Get(views.SitePath("org_xY7", "/audit")).Body)
}
