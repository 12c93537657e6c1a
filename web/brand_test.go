package web_test

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/catalog"
	"postern/models/modeltest"
	"postern/web/browsertest"
	"postern/web/webtest"
)

// chooseFile puts a file with content into the file input that matches selector.
func chooseFile(page *browsertest.Page, selector, content string) {
	page.WaitUntil(fmt.Sprintf(`(input => {
		const transfer = new DataTransfer();
		transfer.items.add(new File([%q], "upload"));
		return input && (input.files = transfer.files);
	})(document.querySelector(%q))`, content, selector))
}

func TestSettingsPage_SavesBrandAndCreatesPortalLink(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	page := browser.Open(app.SignInOwner(), "/settings")
	page.TypeText(`[name="brand.name"]`, "Acme")
	page.TypeText(`[name="brand.accent_color"]`, "#FFDD00")
	chooseFile(page, `[name="brand.logo"]`, `<svg xmlns="http://www.w3.org/2000/svg" width="20" height="20">`+
		`<circle cx="10" cy="10" r="10" style="fill: gold"/><script>window.hasScriptRun = true</script></svg>`)
	page.Click(`[name=contracts][value=standard]`)
	page.SelectOption("#default_contract", "standard")
	page.TypeText("#portal_origins", "https://app.example.com/path")
	page.Click("#save-settings")
	page.WaitForText("is not an origin")
	page.TypeText("#portal_origins", "https://app.example.com\nhttp://localhost:3000")
	page.Click("#save-settings")
	page.WaitUntil(`document.title.endsWith("Acme") && document.querySelector(".logo").naturalWidth === 20`)
	stored, err := app.Store.Settings.GetSettings(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"standard"}, stored.Contracts)
	assert.Equal(t, []string{"https://app.example.com", "http://localhost:3000"}, stored.PortalOrigins)
	assert.Regexp(t, `^rgb\(\d+, \d+, 0\)$`, browsertest.Eval[string](page, `getComputedStyle(document.querySelector("#save-settings")).backgroundColor`))

	page.TypeText("#site", "nowhere")
	page.TypeText("#name", "Ann")
	page.TypeText("#return_url", "https://app.example.com/")
	page.Click("#create-portal-link")
	page.WaitForText("no such site")
	page.TypeText("#site", "main")
	page.Click("#create-portal-link")
	link := page.GetText("#portal-link code")
	page.CheckRendering("settings")
	page.Navigate(link)
	page.ClickLabel("Continue")
	page.WaitForText("Back to Acme")
	page.CheckRendering("branded")

	page.Navigate(browsertest.Eval[string](page, `document.querySelector(".logo").src`))
	page.WaitUntil(`document.querySelector("script")`)
	assert.False(t, browsertest.Eval[bool](page, `"hasScriptRun" in window`))
	page.Navigate("/healthz")
	assert.Contains(t, strings.Join(page.TakeErrors(), "\n"), "script")
}

func TestBrandedPortal_ShowsNoBuiltInNames(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	const brandName = "<100%s> & Co"
	updateSettings(t, app, `{"contracts":["standard"],"brand":{"name":"`+brandName+`"}}`)
	_, err := app.Store.Catalog.PutEntry(t.Context(), modeltest.Actor, "invoice.paid", catalog.EntryInput{})
	require.NoError(t, err)
	receiver, _, err := app.Store.Receivers.CreateReceiver(t.Context(), app.Site, models.Automatic, models.ReceiverInput{URL: new("http://127.0.0.1:9/")})
	require.NoError(t, err)
	app.SignInOwner() // without an owner, the sign-in page explains the setup
	guest := app.SignInAs(models.Admin)
	paths := []string{
		"/sign-in", "/nothing", createGuestLink(t, app, app.Site, auth.PortalOptions{}),
		app.Path("/editor?edit=new"), app.Path("/editor?edit=" + receiver.ID.String()), app.Path("/events?name=invoice.paid"),
	}
	for _, route := range listPageRoutes(t, app) {
		if isSiteRoute(route) && route.Method == http.MethodGet {
			paths = append(paths, buildPath(route), strings.Replace(strings.Replace(route.Path, ":site", "main", 1), ":id", receiver.ID.String(), 1))
		}
	}
	invisible := regexp.MustCompile(`(?s)<script.*?</script>|<link .*?>`)
	builtInName := regexp.MustCompile(`(?i).{0,60}(postern|deewan|nextpdf|content\.[a-z*]|media\.[a-z*]|%!|<100).{0,40}`)
	for _, path := range paths {
		assert.Empty(t, builtInName.FindAllString(invisible.ReplaceAllString(guest.Get(path).Body, ""), 3), path)
	}
	assert.Contains(t, guest.Get(app.Path("")).Body, html.EscapeString(brandName)+" signs each")
}
