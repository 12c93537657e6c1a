package web_test

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/views"
	"postern/web/webtest"
)

func TestOwners_InviteAndRemove(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	first, second := app.SignInOwner(), app.NewClient()
	user, err := app.Store.Auth.GetUser(t.Context(), webtest.OwnerEmail)
	require.NoError(t, err)
	userPath := fmt.Sprint("/owners/", user.ID)
	assert.Contains(t, first.Post(userPath+"/remove").Body, "is the last owner")
	assert.NotContains(t, first.Get("/owners").Body, userPath+"/remove")
	assert.Equal(t, http.StatusUnprocessableEntity, first.Post("/owners", "name", "Second", "role", "admin").Status)

	page := first.Post("/owners", "name", "Second", "role", "owner").Body
	second.Post(regexp.MustCompile(`/invite/\w+`).FindString(page), "email", "second@example.com", "password", webtest.Password)
	page = second.Post("/owners", "name", "Third", "role", "observer").Body
	assert.Contains(t, page, userPath+"/remove")
	second.Post(regexp.MustCompile(`/owners/invitations/[\w-]+/revoke`).FindString(page))
	assert.Contains(t, app.NewClient().Get(regexp.MustCompile(`/invite/\w+`).FindString(page)).Body, "no longer works")

	key, err := app.Store.Auth.CreateKey(t.Context(), app.Site, webtest.OwnerEmail, "Website", auth.ScopeManage)
	require.NoError(t, err)
	require.Equal(t, userPath+"/keys", second.Post(userPath+"/remove").Header.Get("Location"))
	assert.Contains(t, second.Get(userPath+"/keys").Body, "Website")
	require.Equal(t, "/owners", second.Post(userPath+"/remove", fmt.Sprint(views.KeyDecisionPrefix, key.ID), "revoke").Header.Get("Location"))
	assert.Equal(t, http.StatusForbidden, first.Get("/owners").Status)
	assert.Equal(t, http.StatusNotFound, first.Get(app.Path("")).Status)
	assert.Contains(t, second.Get(views.SitePath(models.OperatorSlug, "/audit")).Body, "Member removed")
}

func TestObserver_ReadsEverySiteButReservedOne(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	observer := app.SignInObserver()
	createSite(t, app, "other")
	assert.Equal(t, http.StatusOK, observer.Get(views.SitePath("other", "")).Status)
	assert.Equal(t, http.StatusNotFound, observer.Get(views.SitePath(models.OperatorSlug, "")).Status)
	assert.NotContains(t, observer.Get("/site-choices?search=operator").Body, models.OperatorSlug)
	for _, path := range []string{"/overview", "/trouble", "/usage"} {
		response := observer.Get(path)
		assert.Equal(t, http.StatusOK, response.Status, path)
		assert.NotContains(t, response.Body, `href="/owners"`)
	}
}
