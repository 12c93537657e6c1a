package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/auth"
	"postern/models/testsupport"
	"postern/web/browsertest"
	"postern/web/webtest"
)

// startEmbeddingSite serves a page that frames the query's path of app. Its host is localhost, and so it is another
// site than the app's 127.0.0.1.
func startEmbeddingSite(t *testing.T, app *webtest.App) (origin string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<!doctype html><html lang="en"><title>Host</title><body style="margin: 0">`+
			`<iframe title="Portal" src="%s" style="display: block; border: 0; width: 100%%; height: 100vh"></iframe>`, app.URL+r.URL.Query().Get("path"))
	}))
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
}

func TestEmbeddedPortal_WorksWithThirdPartyCookiesBlocked(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.NewFullChromium(t), webtest.New(t)
	origin := startEmbeddingSite(t, app)
	updateSettings(t, app, `{"portal_origins":["`+origin+`"],"brand":{"name":"Acme"}}`)
	// The control is an unpartitioned cookie, which the browser returns unless it blocks third-party cookies.
	var isControlReturned atomic.Bool
	app.Intercept(func(w http.ResponseWriter, r *http.Request, handler http.Handler) {
		if strings.HasPrefix(r.URL.Path, auth.EmbedPrefix) {
			isControlReturned.CompareAndSwap(false, len(r.CookiesNamed("control")) > 0)
			http.SetCookie(w, &http.Cookie{Name: "control", Value: "1", Path: "/", Secure: true, SameSite: http.SameSiteNoneMode})
		}
		handler.ServeHTTP(w, r)
	})
	page := browser.Open(app.SignInOwner(), "/account")
	page.BlockThirdPartyCookies()
	page.Navigate(origin + "/?path=" + createGuestLink(t, app, app.Site, auth.PortalOptions{Embed: true, ReturnURL: origin}))

	frame := page.EnterFrame()
	frame.WaitForText("Back to Acme")
	assert.True(t, browsertest.Eval[bool](frame, `document.querySelector(".top-bar") === null`))
	frame.ClickLabel("Events")
	frame.ClickLabel("content.published")
	frame.TypeText("#description", "Saved from the iframe")
	frame.ClickLabel("Save")
	frame.WaitForText("Saved.")
	stored, err := app.Store.Catalog.GetEventType(t.Context(), app.Site, "content.published")
	require.NoError(t, err)
	assert.Equal(t, "Saved from the iframe", stored.Description)
	assert.False(t, isControlReturned.Load())
	page.CheckRendering("embedded")

	_, err = app.Store.DB.Pool.Exec(t.Context(), `DELETE FROM postern.sessions WHERE embed`)
	require.NoError(t, err)
	frame.ClickLabel("Audit")
	frame.WaitForText("Your session has expired")
}

func TestEmbeddedPortal_BrowserRefusesOtherOriginsAndOrdinaryPages(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	allowedOrigin, otherOrigin := startEmbeddingSite(t, app), startEmbeddingSite(t, app)
	updateSettings(t, app, `{"portal_origins":["`+allowedOrigin+`"]}`)
	page := browser.Open(app.NewClient(), "/sign-in")
	for _, url := range []string{
		otherOrigin + "/?path=" + createGuestLink(t, app, app.Site, auth.PortalOptions{Embed: true}),
		allowedOrigin + "/?path=" + createGuestLink(t, app, app.Site, auth.PortalOptions{}),
	} {
		page.Navigate(url)
		testsupport.WaitUntil(t, "the browser reports a violation of frame-ancestors", func() bool {
			return slices.ContainsFunc(page.TakeErrors(), func(text string) bool { return strings.Contains(text, "frame-ancestors") })
		})
	}
	sessions, err := app.Store.Auth.ListPortalSessions(t.Context(), app.Site)
	require.NoError(t, err)
	assert.Empty(t, sessions)
}
