// Package webtest runs Postern within a test: on a database of its own, served over loopback.
package webtest

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/dbtest"
	"postern/models/modeltest"
	"postern/models/stores"
	"postern/scheduler"
	"postern/views"
	"postern/web"
)

// The owner's address, and the password of every account in tests.
const (
	OwnerEmail = "owner@example.com"
	Password   = "correct horse battery"
)

// App is a running Postern.
type App struct {
	Store *stores.Stores
	// Site is the site main.
	Site        models.Site
	URL         string
	DatabaseURL string
	Handler     http.Handler

	t           testing.TB
	interceptor atomic.Pointer[Interceptor]
}

// Interceptor is middleware that can delay, fail or drop a request, or pass it to app.
type Interceptor func(w http.ResponseWriter, r *http.Request, app http.Handler)

// New starts an app that stops when the test ends. Each of options may modify its configuration first.
func New(t testing.TB, options ...func(*web.Config)) *App {
	t.Helper()
	app := &App{t: t, DatabaseURL: dbtest.URL(t)}
	app.Store, app.Site = modeltest.Open(t, stores.Config{DatabaseURL: app.DatabaseURL})
	config := web.Config{Store: app.Store, Log: slog.New(slog.NewTextHandler(t.Output(), nil)), Check: scheduler.Checker(app.newEgressClient(loopback))}
	config.Poller = scheduler.NewPoller(scheduler.PollerConfig{Stores: app.Store, Log: config.Log})
	for _, option := range options {
		option(&config)
	}
	app.Handler = web.New(config)
	server := httptest.NewServer(http.HandlerFunc(app.serve))
	t.Cleanup(server.Close)
	app.URL = server.URL
	return app
}

func (a *App) serve(w http.ResponseWriter, r *http.Request) {
	if intercept := a.interceptor.Load(); intercept != nil && *intercept != nil {
		(*intercept)(w, r, a.Handler)
		return
	}
	a.Handler.ServeHTTP(w, r)
}

// Intercept routes all later requests through interceptor. Pass nil to remove it.
func (a *App) Intercept(interceptor Interceptor) { a.interceptor.Store(&interceptor) }

// Path returns the path of page within the site main. The page "" is Outbound webhook.
func (a *App) Path(page string) string { return views.SitePath(a.Site.Slug, page) }

// CreateKey creates an API key for the site main and returns its token.
func (a *App) CreateKey(scope auth.Scope) string {
	a.t.Helper()
	key, err := a.Store.Auth.CreateKey(a.t.Context(), a.Site, modeltest.Actor, "test", scope)
	require.NoError(a.t, err)
	return key.Token
}

// SignInAs signs in to the site main as "ROLE (portal)".
func (a *App) SignInAs(role models.Role) *Client {
	a.t.Helper()
	return a.SignInGuest(a.Site, role, string(role))
}

// SignInAdmin signs in to the site main as a member with the role admin. Call it at most once.
func (a *App) SignInAdmin() *Client {
	a.t.Helper()
	return a.SignInMember(a.Site, models.Admin, "site-admin@example.com")
}

// SignInGuest signs in to a site by portal link.
func (a *App) SignInGuest(site models.Site, role models.Role, name string) *Client {
	a.t.Helper()
	link, err := a.Store.Auth.CreatePortalLink(a.t.Context(), site, modeltest.Actor, role, name)
	require.NoError(a.t, err)
	return a.redeemLink(link.Path)
}

// SignInOwner creates the owner account and signs in to it. Call it at most once.
func (a *App) SignInOwner() *Client {
	a.t.Helper()
	link, err := a.Store.Auth.CreateSetupLink(a.t.Context())
	require.NoError(a.t, err)
	return a.redeemLink(link.Path, "email", OwnerEmail, "password", Password)
}

// SignInObserver signs in to a new account with the role observer. Call it at most once.
func (a *App) SignInObserver() *Client {
	a.t.Helper()
	link, err := a.Store.Auth.CreateInstallationInvitation(a.t.Context(), models.CommandLine, models.Observer, "Observer")
	require.NoError(a.t, err)
	return a.redeemLink(link.Path, "email", "observer@example.com", "password", Password)
}

// SignInMember signs in to a new account with a role on a site.
func (a *App) SignInMember(site models.Site, role models.Role, email string) *Client {
	a.t.Helper()
	link, err := a.Store.Auth.CreateInvitation(a.t.Context(), site, models.CommandLine, role, email)
	require.NoError(a.t, err)
	return a.redeemLink(link.Path, "email", email, "password", Password)
}

func (a *App) redeemLink(path string, fields ...string) *Client {
	a.t.Helper()
	client := a.NewClient()
	response := client.Post(path, fields...)
	require.Equal(a.t, http.StatusSeeOther, response.Status, response.Body)
	return client
}
