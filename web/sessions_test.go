package web_test

import (
	"net/http"
	"net/netip"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/web"
	"postern/web/webtest"
)

func createPortalPath(t *testing.T, app *webtest.App) string {
	t.Helper()
	link, err := app.Store.Auth.CreatePortalLink(t.Context(), app.Site, modeltest.Actor, models.Admin, longThai)
	require.NoError(t, err)
	return link.Path
}

func TestSignIn_RedirectsOnlyToLocalPaths(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	app.SignInOwner()
	client, expected := app.NewClient(), app.Path("/audit?cursor=")
	signIn := client.Get(expected).Header.Get("Location")
	assert.Equal(t, expected, client.Post(signIn, "email", webtest.OwnerEmail, "password", webtest.Password).Header.Get("Location"))

	for _, next := range []string{"//elsewhere.example", `/\elsewhere.example`, "https://elsewhere.example", "/\t/elsewhere.example", "/a\n"} {
		assert.Equal(t, "/", client.Get("/sign-in?next="+url.QueryEscape(next)).Header.Get("Location"), "%q", next)
	}
}

func TestSignOut_RevokesSession(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	client, copied := app.SignInAs(models.Viewer), app.NewClient()
	copied.Header.Set("Cookie", "postern_sign_in="+client.Cookies()[0].Value)
	require.Equal(t, http.StatusOK, copied.Get(app.Path("/audit")).Status)

	client.Post("/sign-out")
	assert.Equal(t, http.StatusUnauthorized, copied.WithHTMX().Get(app.Path("/audit")).Status)
}

func TestSessionCookie_SecureBehindTLSProxy(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		public *url.URL
		header http.Header
		cookie string
	}{
		"plain":      {nil, http.Header{}, "postern_sign_in"},
		"forwarded":  {nil, http.Header{"X-Forwarded-Proto": {"https"}}, "__Host-postern_sign_in"},
		"public URL": {&url.URL{Scheme: "https", Host: "postern.example"}, http.Header{"Origin": {"https://postern.example"}}, "__Host-postern_sign_in"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app := webtest.New(t, func(config *web.Config) { config.PublicURL = test.public })
			client := app.NewClient()
			client.Header = test.header
			app.SignInOwner()
			require.Equal(t, http.StatusSeeOther, client.Post("/sign-in", "email", webtest.OwnerEmail, "password", webtest.Password).Status)

			cookie := client.Cookies()[0]
			assert.Equal(t, test.cookie, cookie.Name)
			assert.Equal(t, name != "plain", cookie.Secure)
			assert.True(t, cookie.HttpOnly)
			assert.Equal(t, http.SameSiteLaxMode, cookie.SameSite)
			created := client.Post(app.Path("/members"), "name", "a colleague", "role", "viewer")
			assert.Regexp(t, map[bool]string{true: "https", false: "http"}[cookie.Secure]+`://[^/]+/invite/\w+`, created.Body)
		})
	}
}

func TestClientIP_ForwardedOnlyByTrustedProxy(t *testing.T) {
	t.Parallel()
	for expected, proxies := range map[string][]netip.Prefix{"127.0.0.1": nil, "10.0.0.7": {netip.MustParsePrefix("127.0.0.0/8")}} {
		app := webtest.New(t, func(config *web.Config) { config.TrustedProxies = proxies })
		client := app.NewClient()
		client.Header.Set("X-Forwarded-For", "192.0.2.1, 10.0.0.7")
		client.Post(createPortalPath(t, app))
		sessions, err := app.Store.Auth.ListPortalSessions(t.Context(), app.Site)
		require.NoError(t, err)
		assert.Equal(t, expected, sessions[0].IPAddress)
	}
}

func TestSignIn_RateLimitReportsRetryTime(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	executeSQL(t, app, `INSERT INTO postern.login_attempts VALUES ('', '127.0.0.1', 100, now() + interval '5 minutes')`)
	response := app.NewClient().Post("/sign-in", "email", "a@example.com", "password", "incorrect-passphrase")
	assert.Equal(t, http.StatusTooManyRequests, response.Status)
	assert.Regexp(t, `Try again in [45] min`, response.Body)
	assert.Contains(t, response.Body, `value="a@example.com"`)
	assert.NotContains(t, response.Body, "incorrect-passphrase")
}

func TestPortalLink_GetDoesNotRedeem(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	link, scanner := createPortalPath(t, app), app.NewClient()
	for range 2 {
		assert.Equal(t, http.StatusOK, scanner.Get(link).Status)
	}
	assert.Empty(t, scanner.Cookies())

	assert.Equal(t, app.Path(""), app.NewClient().Post(link).Header.Get("Location"))
	again := scanner.Post(link)
	assert.Equal(t, http.StatusNotFound, again.Status)
	assert.Contains(t, again.Body, "expired or has been used")
}
