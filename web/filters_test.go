package web_test

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/web/browsertest"
	"postern/web/webtest"
)

func TestWebhooksPage_FlagsStoredFilters(t *testing.T) {
	app := webtest.New(t)
	receiver, _, err := app.Store.Receivers.CreateReceiver(t.Context(), app.Site, modeltest.Actor, models.ReceiverInput{URL: new("https://receiver.example")})
	require.NoError(t, err)
	executeSQL(t, app, `UPDATE postern.receivers SET filter = '$.at.date() == 1'; UPDATE postern.sites SET filter_cost = 600001`)

	page := browsertest.New(t).Open(app.SignInAs(models.Admin), app.Path("?edit="+receiver.ID.String()))
	page.WaitForText("This site's filters cost more than the limit")
	page.WaitForText("The filter is no longer allowed")
	page.WaitForText("This receiver's filter is no longer allowed")
	page.CheckRendering("stored-filters")
}

func TestShowReceivers_FindsComposedAndDecomposedText(t *testing.T) {
	app := webtest.New(t)
	variants := []string{"Caf\u00e9", "Cafe\u0301"}
	for _, variant := range variants {
		input := models.ReceiverInput{URL: new("https://receiver.example"), Description: new(variant + " shop")}
		_, _, err := app.Store.Receivers.CreateReceiver(t.Context(), app.Site, modeltest.Actor, input)
		require.NoError(t, err)
	}
	viewer := app.SignInAs(models.Viewer).WithHTMX()
	for _, search := range variants {
		body := viewer.Get(app.Path("/receivers?find=" + url.QueryEscape(search))).Body
		for _, variant := range variants {
			assert.Contains(t, body, variant+" shop")
		}
	}
}
