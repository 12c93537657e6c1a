package web_test

import (
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/catalog"
	"postern/models/modeltest"
	"postern/models/testsupport"
	"postern/views"
	"postern/web/browsertest"
	"postern/web/webtest"
)

func TestCatalogPage_ImportsAddsAndRemoves(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	document, err := os.ReadFile("../models/catalog/testdata/openapi.yaml")
	require.NoError(t, err)
	page := browser.Open(app.SignInOwner(), "/catalog")
	chooseFile(page, "#document", "openapi: 3.1.0")
	page.Click("#import")
	page.WaitForText("The document has no webhooks.")
	chooseFile(page, "#document", string(document))
	page.Click("#preview-import")
	page.WaitForText("To add (4)")
	page.Click("#import")
	page.WaitForText("Imported: 4 added")

	_, _, err = app.Store.Ingest.Emit(t.Context(), app.Site, "", modeltest.NewEvent("orders/create", `{}`))
	require.NoError(t, err)
	require.NoError(t, app.Store.Catalog.ScanEmittedNames(t.Context()))
	page.Navigate("/catalog")
	page.WaitForText("Emitted, but not in the catalog")
	page.CheckRendering("catalog")
	page.ClickLabel("orders/create")
	page.TypeText("#description", "An order.")
	page.TypeText("#schema", `{"type":"objekt"}`)
	page.Click("#save-entry")
	page.WaitForText("#/type is not valid")
	page.CheckRendering("catalog-entry")
	page.TypeText("#schema", "")
	page.Click("#save-entry")
	page.WaitForText("5 event types")
	page.WaitForNoText("Emitted, but not in the catalog")

	page.ClickLabel("orders/create")
	assert.Equal(t, "An order.", page.GetText("#description"))
	page.ClickLabel("Remove")
	page.ClickLabel("Remove event type")
	page.WaitForText("4 event types")
}

func TestSitePages_OfferOnlyCatalogToCustomers(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	for name, isDeprecated := range map[string]bool{"orders/create": false, "orders/paid": false, "orders/legacy": true, "ping": false} {
		_, err := app.Store.Catalog.PutEntry(t.Context(), modeltest.Actor, name, catalog.EntryInput{Deprecated: &isDeprecated})
		require.NoError(t, err)
	}
	for _, name := range []string{"internal.debug", "described.here"} {
		_, _, err := app.Store.Ingest.Emit(t.Context(), app.Site, "", modeltest.NewEvent(name, `{}`))
		require.NoError(t, err)
	}
	require.NoError(t, app.Store.Catalog.DescribeEventType(t.Context(), app.Site, modeltest.Actor, "described.here", 0, "The site's own.", `{}`))
	guest, owner := app.SignInAs(models.Admin), app.SignInOwner()

	form := guest.WithHTMX().Get(app.Path("/editor?edit=new")).Body
	for _, name := range []string{"orders/*", "orders/create", "orders/paid", "ping"} {
		assert.Contains(t, form, `name="events" value="`+name+`"`)
	}
	for _, name := range []string{"orders/legacy", "internal.debug", "content.published", models.SystemEventFailing} {
		assert.NotContains(t, form, name)
	}
	events := guest.Get(app.Path("/events")).Body
	assert.Contains(t, events, "Deprecated")
	assert.Contains(t, events, "described.here")
	assert.NotContains(t, events, "internal.debug")
	assert.Equal(t, http.StatusNotFound, guest.Get(app.Path(views.EventTypePath("content.published"))).Status)
	assert.Regexp(t, `(?s)Not in the catalog.*internal\.debug`, owner.Get(app.Path("/events")).Body)
}

func TestEventTypePage_ShowsSchemaAndSendsExample(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	app.RunScheduler()
	document, err := os.ReadFile("../models/catalog/testdata/openapi.yaml")
	require.NoError(t, err)
	_, err = app.Store.Catalog.ImportOpenAPI(t.Context(), modeltest.Actor, document, false)
	require.NoError(t, err)
	server := testsupport.NewRecordingReceiver(t, testsupport.RespondWithStatus(http.StatusOK))
	receiver, _, err := app.Store.Receivers.CreateReceiver(t.Context(), app.Site, modeltest.Actor, models.ReceiverInput{URL: &server.URL})
	require.NoError(t, err)

	page := browser.Open(app.SignInAs(models.Operator), app.Path("/events"))
	page.CheckRendering("catalog-events")
	page.ClickLabel("invoice.paid")
	assert.Regexp(t, `(?s)id\s+Required\s+string.*total\s+integer\s+In cents\.`, page.GetText(".schema-fields"))
	page.CheckRendering("catalog-event")

	page.Navigate(app.Path("?edit=" + receiver.ID.String()))
	page.SelectOption("#test-event", "invoice.paid")
	page.Click("#send-test")
	testsupport.WaitUntil(t, "the example is delivered", func() bool { return len(server.Requests()) == 1 })
	assert.Contains(t, server.Requests()[0].Body, `"event":"invoice.paid"`)
	assert.Contains(t, server.Requests()[0].Body, `{"id":"in_2","total":12345678901234567890}`)
	page.CheckRendering("catalog-form")
}
