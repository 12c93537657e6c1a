package web_test

import (
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/modeltest"
	"postern/models/settings"
	"postern/views"
	"postern/web"
	"postern/web/webtest"
)

func updateSettings(t *testing.T, app *webtest.App, inputJSON string) {
	t.Helper()
	var input settings.SettingsInput
	require.NoError(t, json.Unmarshal([]byte(inputJSON), &input))
	_, err := app.Store.Settings.UpdateSettings(t.Context(), modeltest.Actor, input)
	require.NoError(t, err)
}

// createGuestLink returns the path of a portal link for the admin "guest of SLUG".
func createGuestLink(t *testing.T, app *webtest.App, site models.Site, options auth.PortalOptions) string {
	t.Helper()
	link, err := app.Store.Auth.CreatePortalLinkWithOptions(t.Context(), site, modeltest.Actor, models.Admin, "guest of "+site.Slug, options)
	require.NoError(t, err)
	return link.Path
}

func TestPortalSessions_CoexistWithEachOtherAndAccount(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	first, second, client := createSite(t, app, "first"), createSite(t, app, "second"), app.SignInOwner()
	client.Post(createGuestLink(t, app, first, auth.PortalOptions{}))
	client.Post(createGuestLink(t, app, second, auth.PortalOptions{}))
	assertPrincipal := func(slug, expected string) {
		t.Helper()
		assert.Contains(t, client.Get(views.SitePath(slug, "/events")).Body, "<strong>"+expected+"</strong>")
	}
	assertPrincipal("first", "guest of first")
	assertPrincipal("second", "guest of second")
	assertPrincipal("main", webtest.OwnerEmail)
	assert.Equal(t, http.StatusOK, client.Get("/sites").Status)

	assert.Contains(t, client.Get(views.SitePath("first", "/events")).Body, `formaction="/sign-out?site=first"`)
	for range 2 { // the repeat must end no other session
		client.Post("/sign-out?site=first")
	}
	assertPrincipal("first", webtest.OwnerEmail)
	assertPrincipal("second", "guest of second")
}

func TestRedeemPortalLink_EndsOldestSessionsBeyondLimit(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	client := app.NewClient()
	for i := range 22 {
		client.Post(createGuestLink(t, app, createSite(t, app, fmt.Sprint("site", i)), auth.PortalOptions{}))
	}
	assert.Len(t, client.Cookies(), 20)
	assert.Equal(t, http.StatusOK, client.Get(views.SitePath("site21", "/events")).Status)
}

func TestPortalLink_AppliesReturnURLAndLocale(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	other, client := createSite(t, app, "other"), app.NewClient()
	client.Post("/locale/en")
	link := createGuestLink(t, app, app.Site, auth.PortalOptions{Locale: "th-TH"})
	assert.Contains(t, client.Get(link).Body, `<html lang="th"`)
	client.Post(link)
	client.Post(createGuestLink(t, app, other, auth.PortalOptions{Locale: "de", ReturnURL: "https://app.example.com/?a=1&b=2"}))
	assert.Contains(t, client.Get(app.Path("")).Body, `<html lang="th"`)
	const returnLink = `href="https://app.example.com/?a=1&amp;b=2" target="_top">Back to app.example.com</a>`
	assert.Contains(t, client.Get(views.SitePath("other", "")).Body, returnLink)
	assert.Contains(t, client.Post("/sign-out?site=other").Body, returnLink)

	client.Post("/locale/vi")
	assert.Contains(t, client.Get(app.Path("")).Body, `<html lang="vi"`)
}

func TestPortalSession_EndedAsksForNoPassword(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	guest := app.SignInAs(models.Viewer)
	guest.Post(createGuestLink(t, app, createSite(t, app, "other"), auth.PortalOptions{}))
	_, err := app.Store.DB.Pool.Exec(t.Context(), `UPDATE postern.sessions SET expires_at = now() WHERE site_id = $1`, app.Site.ID)
	require.NoError(t, err)
	for _, client := range []*webtest.Client{guest, guest.WithHTMX()} {
		response := client.Get(app.Path(""))
		assert.Equal(t, http.StatusUnauthorized, response.Status)
		assert.Contains(t, response.Body, "the application that you came from")
	}
}

func TestEmbedPrefix_FramesOnlyEmbeddedSessions(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	updateSettings(t, app, `{"portal_origins":["https://app.example.com","https://*.example.net"]}`)
	const allowed, denied = "https://app.example.com https://*.example.net", "'none'"
	getFrameAncestors := func(response webtest.Response) string {
		_, sources, _ := strings.Cut(response.Header.Get("Content-Security-Policy"), "frame-ancestors ")
		return sources
	}
	owner, guest, embedded := app.SignInOwner(), app.SignInAs(models.Admin), app.NewClient()
	link := createGuestLink(t, app, app.Site, auth.PortalOptions{Embed: true})
	assert.Equal(t, http.StatusNotFound, embedded.Post(strings.TrimPrefix(link, auth.EmbedPrefix)).Status)
	assert.Equal(t, http.StatusNotFound, embedded.Post(auth.EmbedPrefix+createGuestLink(t, app, app.Site, auth.PortalOptions{})).Status)
	assert.Equal(t, auth.EmbedPrefix+app.Path(""), embedded.Post(link).Header.Get("Location"))

	// Sessions whose tokens are moved into each other's cookies.
	ownerAsEmbedded, embeddedAsAccount := app.NewClient(), app.NewClient()
	ownerAsEmbedded.Header.Set("Cookie", embedded.Cookies()[0].Name+"="+owner.Cookies()[0].Value)
	embeddedAsAccount.Header.Set("Cookie", owner.Cookies()[0].Name+"="+embedded.Cookies()[0].Value)
	for _, route := range listPageRoutes(t, app) {
		path := buildPath(route)
		assert.Equal(t, denied, getFrameAncestors(owner.Get(path)), path)
		if !isSiteRoute(route) {
			assert.NotContains(t, embedded.Get(auth.EmbedPrefix+path).Body, `type="password"`, path)
			continue
		}
		for _, client := range []*webtest.Client{owner, guest, ownerAsEmbedded} {
			assert.Equal(t, http.StatusUnauthorized, client.Do(route.Method, auth.EmbedPrefix+path, nil).Status, path)
		}
		for _, client := range []*webtest.Client{embedded, embeddedAsAccount} {
			assert.Equal(t, http.StatusUnauthorized, client.WithHTMX().Do(route.Method, path, nil).Status, path)
		}
		crossSite := embedded.WithHTMX()
		crossSite.Header.Set("Sec-Fetch-Site", "cross-site")
		crossSite.Header.Set("Origin", "https://app.example.com")
		response := crossSite.Do(route.Method, auth.EmbedPrefix+path, nil)
		assert.Equal(t, allowed, getFrameAncestors(response), path)
		assert.Equal(t, route.Method != http.MethodGet, strings.Contains(response.Body, "from another website"), path)
	}

	for _, page := range []string{"", "?edit=new", "/dead-letters", "/events", "/audit"} {
		body := embedded.Get(auth.EmbedPrefix + app.Path(page)).Body
		assert.NotContains(t, body, "top-bar")
		paths := regexp.MustCompile(`(?:href|src|action|hx-get|hx-post)="(/[^"]*)`).FindAllStringSubmatch(body, -1)
		require.NotEmpty(t, paths)
		for _, match := range paths {
			assert.True(t, strings.HasPrefix(match[1], auth.EmbedPrefix+"/"), match[1])
		}
	}
	updateSettings(t, app, `{"portal_origins":[]}`)
	assert.Equal(t, denied, getFrameAncestors(embedded.Get(auth.EmbedPrefix+app.Path(""))))
}

func TestEmbeddedSession_SetsCookieThatOriginAllows(t *testing.T) {
	t.Parallel()
	for publicURL, expected := range map[string]string{
		"https://hooks.example.com":  `^__Host-embed_postern_portal_main=\w+; Path=/; .*HttpOnly; Secure; SameSite=None; Partitioned$`,
		"https://example.com/hooks":  `^__Secure-embed_postern_portal_main=\w+; Path=/hooks/; .*HttpOnly; Secure; SameSite=None; Partitioned$`,
		"http://hooks.internal:8080": `^embed_postern_portal_main=\w+; Path=/; .*HttpOnly; SameSite=Lax$`,
	} {
		parsed, err := url.Parse(publicURL)
		require.NoError(t, err)
		app := webtest.New(t, func(config *web.Config) { config.PublicURL = parsed })
		updateSettings(t, app, `{"portal_origins":["https://app.example.com"]}`)
		client := app.NewClient()
		response := client.Post(parsed.Path + createGuestLink(t, app, app.Site, auth.PortalOptions{Embed: true}))
		assert.Regexp(t, expected, response.Header.Get("Set-Cookie"))
		assert.Equal(t, parsed.Path+auth.EmbedPrefix+app.Path(""), response.Header.Get("Location"))
		assert.Equal(t, http.StatusOK, client.Get(response.Header.Get("Location")).Status)
	}
}

func TestUsedPortalLink_ContinuesOnlyToItsOwnSite(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	client, stranger := app.NewClient(), app.NewClient()
	link, newerSite := createGuestLink(t, app, createSite(t, app, "first"), auth.PortalOptions{}), createSite(t, app, "second")
	client.Post(link)
	client.Post(createGuestLink(t, app, newerSite, auth.PortalOptions{}))
	stranger.Post(createGuestLink(t, app, newerSite, auth.PortalOptions{}))

	assert.Contains(t, client.Get(link).Body, `<a href="`+views.SitePath("first", "")+`">Continue`)
	body := stranger.Get(link).Body
	assert.Contains(t, body, "This link no longer works")
	assert.NotContains(t, body, "Continue")
}
