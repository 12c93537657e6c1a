package web_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/models/settings"
	"postern/views"
	"postern/web/browsertest"
	"postern/web/webtest"
)

func TestSiteEditor_SavesOnlyEditedFields(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	setMetadata := func(metadata models.Metadata) {
		_, err := app.Store.Sites.UpdateSite(t.Context(), app.Site, modeltest.Actor, models.SiteInput{Metadata: &metadata})
		require.NoError(t, err)
	}
	setMetadata(`{"plan":"free"}`)
	page := browser.Open(app.SignInOwner(), "/sites/main/edit")
	page.WaitForText("Maximum receivers")
	setMetadata(`{"plan":"pro"}`)

	page.TypeText("#name", "Acme Ltd")
	page.TypeText("#max_receivers", "ten")
	page.ClickLabel("Save")
	page.WaitForText("Write a whole number")
	assert.Equal(t, "Acme Ltd", page.GetText("#name"))
	page.TypeText("#max_receivers", " 10 ")
	page.ClickLabel("Save")
	page.WaitForText("Site main saved.")
	page.CheckRendering("site-editor")

	site, err := app.Store.Sites.GetSite(t.Context(), "main")
	require.NoError(t, err)
	assert.Equal(t, "Acme Ltd", site.Name)
	assert.Equal(t, 10, site.MaxReceivers)
	assert.JSONEq(t, `{"plan":"pro"}`, string(site.Metadata), "the stale form did not overwrite it")
}

func TestPages_ShowSiteNameButNotMetadata(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	input := models.SiteInput{Name: new("Étoile SA"), Metadata: new(models.Metadata(`{"note":"late payer"}`))}
	_, err := app.Store.Sites.UpdateSite(t.Context(), app.Site, modeltest.Actor, input)
	require.NoError(t, err)

	guestPage := app.SignInAs(models.Admin).Get(app.Path("/audit")).Body
	assert.Contains(t, guestPage, `class="truncate">Étoile SA<`)
	assert.NotContains(t, guestPage, "late payer")
	createSite(t, app, "etoile-other")
	member := app.SignInMember(createSite(t, app, "other"), models.Admin, "a@example.com")
	assert.NotContains(t, member.WithHTMX().Get("/site-choices?search=toile").Body, "/sites/")
	assert.Contains(t, app.SignInOwner().WithHTMX().Get("/site-choices?search=%C3%A9toile").Body, "Étoile SA")
}

func TestOperatorSite_OpensOnlyForOwner(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	owner, home := app.SignInOwner(), views.SitePath(models.OperatorSlug, "")
	assert.Contains(t, owner.Get("/sites").Body, home)
	page := owner.Get(home).Body
	assert.Contains(t, page, "system events of all sites")
	assert.NotContains(t, page, home+"/members")
	_, err := app.Store.Settings.UpdateSettings(t.Context(), modeltest.Actor, settings.SettingsInput{Contracts: &[]string{"standard"}})
	require.NoError(t, err)
	assert.Contains(t, owner.WithHTMX().Get(home+"/editor?edit=new").Body, `value="chat"`)
	assert.NotContains(t, owner.WithHTMX().Get(app.Path("/editor?edit=new")).Body, `value="chat"`)
	for _, path := range []string{"/event-log", "/erasure"} {
		assert.Contains(t, page, home+path)
		assert.Equal(t, http.StatusOK, owner.Get(home+path).Status)
	}
	owner.Post("/owners", "name", "Second", "role", "observer")
	assert.Contains(t, owner.Get(home+"/audit").Body, `<a href="/owners">Second</a>`)
	for _, path := range []string{"/members", "/keys"} {
		assert.Equal(t, http.StatusForbidden, owner.Get(home+path).Status)
	}
	assert.Equal(t, http.StatusConflict, owner.Do(http.MethodPost, "/sites/_operator/delete", nil).Status)
	assert.Equal(t, http.StatusNotFound, app.SignInMember(app.Site, models.Admin, "a@example.com").Get(home).Status)
	assert.Equal(t, http.StatusNotFound, app.SignInAs(models.Admin).Get(home).Status)

	require.NoError(t, app.Store.Sites.DeleteSite(t.Context(), app.Site))
	assert.Equal(t, "/sites", owner.Get("/").Header.Get("Location"), "the reserved site is nobody's first site")
}
