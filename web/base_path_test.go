package web_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/views"
	"postern/web"
	"postern/web/browsertest"
	"postern/web/webtest"
)

func withBasePath(config *web.Config) {
	config.PublicURL = &url.URL{Scheme: "http", Host: "example.com", Path: "/hooks"}
}

func TestBasePath_PrefixesEveryPathOnEveryPage(t *testing.T) {
	t.Parallel()
	routes, app := listPageRoutes(t, webtest.New(t)), webtest.New(t, withBasePath)
	db := modeltest.OpenDatabase(t, app.DatabaseURL)
	receiver := db.AddReceiver(models.ReceiverInput{})
	db.SendEvent("created", "{}")
	pathAttribute := regexp.MustCompile(` [\w:-]+="(/[^"]*)"`)
	pathCount := 0
	for _, client := range []*webtest.Client{app.SignInOwner(), app.SignInAs(models.Admin), app.NewClient()} {
		for _, route := range routes {
			if route.Method != http.MethodGet {
				continue
			}
			path := strings.NewReplacer(":site", "main", ":id", receiver.ID.String()).Replace(route.Path)
			response := client.Get("/hooks" + path + "?edit=" + receiver.ID.String())
			if location := response.Header.Get("Location"); location != "" {
				assert.Regexp(t, "^/hooks/", location, route.Path)
			}
			for _, match := range pathAttribute.FindAllStringSubmatch(response.Body, -1) {
				assert.Regexp(t, "^/hooks/", match[1], "%s:%s", route.Path, match[0])
				assert.NotContains(t, match[1], "/hooks/hooks/", route.Path)
				pathCount++
			}
		}
		for _, cookie := range client.Cookies() {
			assert.Regexp(t, "^/hooks/", cookie.Path, cookie.Name)
		}
	}
	require.Greater(t, pathCount, 100)
}

func TestBasePath_CoreFlowsStayUnderIt(t *testing.T) {
	f := newWebhooksFixture(t, withBasePath)
	f.SignInOwner()
	f.addReceiver("Shop", models.ReceiverInput{})
	f.emitEvent("content.published", `{}`)
	f.waitForNextRequest()
	var outsidePath atomic.Value
	f.Intercept(func(w http.ResponseWriter, r *http.Request, app http.Handler) {
		if !strings.HasPrefix(r.URL.Path, "/hooks") {
			outsidePath.Store(r.URL.Path)
		}
		app.ServeHTTP(w, r)
	})

	page := f.browser.Open(f.NewClient(), "/hooks")
	page.TypeText("#email", webtest.OwnerEmail)
	page.TypeText("#password", webtest.Password)
	page.ClickLabel("Sign in")
	page.WaitForText("content.published")
	assert.Equal(t, "/hooks"+views.SitePath("main", ""), browsertest.Eval[string](page, "location.pathname"))
	page.ClickLabel("Resend")
	f.waitForNextRequest()
	page.ClickLabel("API keys")
	page.ClickLabel("Create key")
	page.WaitForText("http://example.com/hooks/api/v1/sites/main/events")
	assert.Nil(t, outsidePath.Load())
}
