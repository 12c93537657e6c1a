package web_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/views"
	"postern/web/browsertest"
	"postern/web/webtest"
)

const personalValue = "ann@example.com"

func emitPersonalEvent(t *testing.T, app *webtest.App, site models.Site, key string) models.ID {
	t.Helper()
	receipt, _, err := app.Store.Ingest.Emit(t.Context(), site, key, modeltest.NewEvent("user:created", `{"email":"`+personalValue+`"}`))
	require.NoError(t, err)
	return receipt.ID
}

func TestErasurePage_CountsConfirmsAndShowsProgress(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	emitPersonalEvent(t, app, app.Site, "")
	emitPersonalEvent(t, app, createSite(t, app, "other"), "")
	owner := app.SignInOwner()
	assert.Contains(t, owner.Post(app.Path("/erasure/count"), "data_field", "email", "data_value", personalValue).Body, "Erase 1 event?")
	assert.Contains(t, owner.Post("/erasure/count", "data_field", "email", "data_value", "Ann@example.com").Body, "No event holds this value")
	assert.Equal(t, http.StatusUnprocessableEntity, owner.Post("/erasure/count", "data_value", personalValue).Status)

	page := browser.Open(owner, "/erasure")
	page.TypeText("#data_field", "email")
	page.TypeText("#data_value", personalValue)
	page.ClickLabel("Count matches")
	page.WaitForText("Erase 2 events?")
	page.CheckRendering("erasure-confirmation")
	page.ClickLabel("Erase 2 events")
	page.WaitForText("0 of 0 erased")
	require.NoError(t, app.Store.Erasure.AdvanceErasures(t.Context()))
	page.WaitForText("2 of 2 erased")
	page.CheckRendering("erasure-done")
	assert.NotContains(t, modeltest.DumpDatabase(t, app.DatabaseURL), personalValue)
}

func TestErasurePage_LocaleSwitchReturnsFromConfirmation(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	owner := app.SignInOwner()
	for _, path := range []string{"/erasure/count", app.Path("/erasure/count")} {
		owner.Header.Set("Referer", "https://a.example"+path)
		assert.Contains(t, owner.Get(owner.Post("/locale/en").Header.Get("Location")).Body, "Count matches", path)
	}
}

func TestEventLogPage_FindsAndErasesEvent(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	id, otherID := emitPersonalEvent(t, app, app.Site, "sign-up/1"), emitPersonalEvent(t, app, app.Site, "sign-up/2")
	admin := app.SignInAdmin()
	assert.Equal(t, http.StatusUnprocessableEntity, admin.Get(app.Path("/event-log?event=user:*")).Status)

	page := browser.Open(admin, app.Path("/event-log?idempotency_key=sign-up/1"))
	page.WaitForText(id.String())
	assert.NotContains(t, page.GetText("main"), otherID.String())
	page.CheckRendering("event-log")
	page.ClickLabel("user:created")
	page.WaitForText(personalValue)
	page.CheckRendering("event")
	page.ClickLabel("Erase data")
	page.Click(".popover .primary")
	page.WaitForText("with every body and response")
	assert.NotContains(t, page.GetText("main"), personalValue)
	assert.Contains(t, admin.Get(app.Path(views.EventPath(otherID))).Body, personalValue)
}

func TestEventPage_NamesReceiversAndStates(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	for _, input := range []models.ReceiverInput{
		{Contract: new("slack"), URL: new("https://chat.example/path-token"), Paused: new(true)},
		{Transport: new(models.Transport("poll"))},
	} {
		_, _, err := app.Store.Receivers.CreateReceiver(t.Context(), app.Site, modeltest.Actor, input)
		require.NoError(t, err)
	}
	page := app.SignInAdmin().Get(app.Path(views.EventPath(emitPersonalEvent(t, app, app.Site, "")))).Body
	for _, expected := range []string{"Slack (", "Polling (", "Pending"} {
		assert.Contains(t, page, expected)
	}
	assert.NotContains(t, page, "path-token")
}

func TestUsagePage_ShowsOneSiteOrAll(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	emitPersonalEvent(t, app, createSite(t, app, "customer-7"), "")
	require.NoError(t, app.Store.Usage.AggregateIncrements(t.Context()))
	owner := app.SignInOwner()
	assert.Contains(t, app.SignInAs(models.Viewer).Get(app.Path("/usage")).Body, "No usage in this period")
	assert.Contains(t, owner.Get("/usage?until=2020-01-01").Body, "No usage in this period")
	assert.Equal(t, http.StatusUnprocessableEntity, owner.Get("/usage?since=never").Status)

	page := browser.Open(owner, "/usage")
	day := page.GetText("tbody time")
	assert.Contains(t, owner.Get("/usage?since="+day+"&until="+day).Body, "customer-7")
	assert.Regexp(t, `customer-7\s+1\s+0\s+0`, page.GetText("tbody"))
	page.CheckRendering("usage")
}
