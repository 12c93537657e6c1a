package web_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/web/browsertest"
	"postern/web/webtest"
)

func TestKeysPage_ShowsKeyOnceAndRevokesIt(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	page := browser.Open(app.SignInAdmin(), app.Path("/keys"))
	page.WaitForText("No keys yet")
	page.CheckRendering("keys-empty")

	page.TypeText("#name", longThai)
	page.SelectOption("#scope", "manage")
	page.ClickLabel("Create key")
	token := page.GetText("#created code")
	assert.Contains(t, page.GetText("#created"), "curl '"+app.URL+"/api/v1/sites/main/events' \\\n  -H 'Authorization: Bearer "+token+"'")
	access, err := app.Store.Auth.AuthenticateKey(t.Context(), token, "main")
	require.NoError(t, err)
	assert.Equal(t, auth.ScopeManage, access.Scope)
	page.CheckRendering("keys-created")

	page.ClickLabel("Copy key")
	page.WaitForText("Copied.")
	page.TypeText("#name", "")
	page.Paste()
	assert.Equal(t, token, page.GetText("#name"))

	browsertest.Eval[chromedp.Void](page, "location.reload()")
	page.WaitForNoText(token)
	assert.Equal(t, 1, browsertest.Eval[int](page, `document.querySelectorAll("tbody tr").length`), "reloading makes no second key")
	assert.NotContains(t, page.GetText("tbody"), "never")

	page.ClickLabel("Revoke")
	page.CheckRendering("keys-confirm")
	page.PressKeys(kb.Escape)
	page.WaitForNoText("Whatever uses it")
	page.PressKeys(kb.Enter + kb.Tab + kb.Enter) // the focus is back on Revoke, and then starts on Cancel
	page.WaitForText("Key revoked.")
	_, err = app.Store.Auth.AuthenticateKey(t.Context(), token, "main")
	assert.True(t, models.IsKind(err, models.Unauthorized), err)
}

func TestKeysPage_FailedActionShowsErrorAndKeepsInput(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	app.CreateKey(auth.ScopeEmit)
	page := browser.Open(app.SignInAdmin(), app.Path("/keys"))
	page.TypeText("#name", "half typed")

	for message, interceptor := range map[string]webtest.Interceptor{
		"could not be reached": func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) },
		"error 502":            func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) },
		"Your session has expired": func(w http.ResponseWriter, r *http.Request, app http.Handler) {
			r.Header.Del("Cookie")
			app.ServeHTTP(w, r)
		},
	} {
		app.Intercept(interceptor)
		page.ClickLabel("Revoke")
		page.ClickLabel("Revoke key")
		page.WaitForText(message)
		assert.Equal(t, "half typed", page.GetText("#name"))
	}
}

func TestKeysPage_ExplainsReducedScope(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	owner := app.SignInOwner()
	signInWithRole := func(role models.Role) {
		identity := auth.Identity{Issuer: "https://id.example.com", Subject: "1", Email: "sre@example.com", GroupRoles: []auth.GroupRole{{Site: app.Site.Slug, Role: role}}}
		_, err := app.Store.Auth.SignInWithIdentity(t.Context(), identity, nil, auth.ClientInfo{})
		require.NoError(t, err)
	}
	signInWithRole(models.Admin)
	_, err := app.Store.Auth.CreateKey(t.Context(), app.Site, "sre@example.com", "", auth.ScopeManage)
	require.NoError(t, err)
	assert.NotContains(t, owner.Get(app.Path("/keys")).Body, "Reduced from manage")

	signInWithRole(models.Viewer)
	assert.Contains(t, owner.Get(app.Path("/keys")).Body, "Reduced from manage")
	assert.Contains(t, owner.Get(app.Path("/audit")).Body, "Key reduced to the scope emit")
}
