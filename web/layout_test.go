package web_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"postern/models"
	"postern/views"
	"postern/web/browsertest"
	"postern/web/webtest"
)

func TestPeriod_DateWithoutTimeMeansThatDay(t *testing.T) {
	f := newWebhooksFixture(t)
	f.addReceiver("Search index", models.ReceiverInput{})
	f.setResponse(http.StatusNotFound, "")
	accepted := f.emitEvent("content.published", `{}`)[0].AcceptedAt.UTC()
	page := f.openPage(models.Viewer, "")
	page.SetTimeZone("UTC")
	page.Navigate(f.Path(""))
	waitForTextIn(page, "#history", "content.published")
	page.ClickLabel("Time and data")
	page.SelectOption("#until-date", accepted.AddDate(0, 0, -1).Format(time.DateOnly))
	page.WaitForText("No deliveries match")
	page.SelectOption("#until-date", accepted.Format(time.DateOnly))
	page.SelectOption("#since-date", accepted.Format(time.DateOnly))
	waitForTextIn(page, "#history", "content.published")

	page.Navigate(f.Path("/dead-letters"))
	page.Click(".letter-search summary")
	page.SelectOption("#since-date", "2020-01-04")
	page.SelectOption("#until-date", "2020-01-04")
	page.ClickLabel("Filter")
	page.WaitForText("No dead letter matches")
	assert.Equal(t, "2020-01-04", page.GetText("#until-date"))
	assert.Empty(t, page.GetText("#until-time"))
}

func TestLayout_FitsPhoneWithLongSlug(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	site := createSite(t, app, "0b5f3c1e-7a4d-4e2b-9c6f-1d8a2e3b4c5d")
	page := browser.Open(app.SignInOwner(), "/sites")
	page.UsePhoneViewport()
	for _, path := range []string{"", "/dead-letters"} {
		page.Navigate(views.SitePath(site.Slug, path+"?since=2020-12-28T10:30:15&until=2020-12-29T22:45"))
		page.WaitUntil(`document.querySelector(".user-button").getBoundingClientRect().right <= innerWidth`)
		// A field is cut off if it is narrower than a copy of it without a width.
		assert.Equal(t, []bool{true, true, true, true}, browsertest.Eval[[]bool](page, `[...document.querySelectorAll(".period-bound > :not([type=hidden])")].map(input => {
			const copy = document.body.appendChild(input.cloneNode());
			Object.assign(copy.style, {width: "auto", position: "absolute"});
			const fits = input.offsetWidth >= copy.offsetWidth && input.getBoundingClientRect().right <= innerWidth;
			copy.remove();
			return fits;
		})`), path)
	}
}

func TestSiteSwitcher_WorksByKeyboard(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	createSite(t, app, "shop-a")
	createSite(t, app, "shop-b")
	page := browser.Open(app.SignInOwner(), "/sites")
	page.Click("[popovertarget=site-switcher]")
	waitForCount(page, "#site-choices a", 3)
	page.PressKeys("shop-b" + kb.Enter)
	page.WaitUntil(`location.pathname.startsWith("/sites/shop-b/")`)

	page.Click("[popovertarget=site-switcher]")
	waitForCount(page, "#site-choices a", 3)
	page.PressKeys(kb.ArrowDown + kb.ArrowDown + kb.ArrowDown + kb.ArrowUp + kb.Enter)
	page.WaitUntil(`location.pathname.startsWith("/sites/shop-a/")`)
}

func TestPasswordField_CanBeShown(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	page := browser.Open(app.SignInOwner(), "/account")
	page.TypeText("#password", "a new password")
	for _, expectedType := range []string{"text", "password"} {
		page.Click("[data-show-password=password]")
		waitForCount(page, "#password[type="+expectedType+"]", 1)
	}
}

func TestErrorPage_TitleIsNotReasonPhrase(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	viewer := app.SignInAs(models.Viewer)
	for path, expectedTitle := range map[string]string{
		"/nothing":        "There is nothing here",
		"/sign-out":       "There is nothing here",
		app.Path("/keys"): "You do not have access",
		"/portal/used":    "This link no longer works",
	} {
		response := viewer.Get(path)
		assert.Contains(t, response.Body, "<h1>"+expectedTitle+"</h1>", path)
		assert.False(t, strings.Contains(response.Body, http.StatusText(response.Status)), path)
	}
}

func TestRoutes_RedirectTrailingSlashAndSitePrefixes(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	owner := app.SignInOwner()
	for path, expected := range map[string]string{
		"/sites/":                           "/sites",
		"/sites/main":                       app.Path(""),
		"/sites/main/":                      app.Path(""),
		"/sites/main/settings":              app.Path(""),
		"/sites/main/settings/integrations": app.Path(""),
		app.Path("/audit/?cursor="):         app.Path("/audit?cursor="),
		"//example.com/":                    "",
		"/api/v1/sites/":                    "",
	} {
		assert.Equal(t, expected, owner.Get(path).Header.Get("Location"), path)
	}
}
