package web_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/views"
	"postern/web/browsertest"
	"postern/web/webtest"
)

func TestEventsPage_OmitsStoredData(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	operator := app.SignInAs(models.Operator)
	for _, name := range []string{"order.paid", "..", "content.created"} {
		_, _, err := app.Store.Ingest.Emit(t.Context(), app.Site, "", models.NewEvent{Name: name, Data: []byte(`{"card":"4242-private"}`)})
		require.NoError(t, err)
		path := app.Path(views.EventTypePath(name))
		assert.Contains(t, operator.Get(app.Path("/events")).Body, `href="`+path+`"`)

		page := operator.Get(path)
		require.Equal(t, http.StatusOK, page.Status)
		for _, header := range []string{"X-Deewan-Event: " + name, "X-NextPDF-Signature: sha256=", "webhook-signature: v1,"} {
			assert.Contains(t, page.Body, header)
		}
		assert.NotContains(t, page.Body, "4242-private")
		assert.NotContains(t, page.Body, "<textarea")
		assert.Equal(t, http.StatusForbidden, operator.Post(path, "example", "{}").Status)
	}
	assert.Equal(t, http.StatusNotFound, operator.Get(app.Path(views.EventTypePath("never.seen"))).Status)
	assert.Contains(t, operator.Get(app.Path("/events?search=zzz")).Body, "No event name matches")
}

func TestEventTypeForm_ValidatesSavesAndResets(t *testing.T) {
	t.Parallel()
	const description, example = "<img src=x> " + longThai, "{\n  \"title\": \"</textarea><b>Việt</b>\"\n}"
	browser, app := browsertest.New(t), webtest.New(t)
	_, _, err := app.Store.Ingest.Emit(t.Context(), app.Site, "", models.NewEvent{Name: "article.shared", Data: []byte(`{}`)})
	require.NoError(t, err)
	page := browser.Open(app.SignInAs(models.Admin), app.Path("/events"))
	page.TypeText("main [name=search]", " Content.Published")
	page.PressKeys("\r")
	page.WaitForNoText("media.created")
	page.ClickLabel("content.published")
	builtIn := page.GetText("#example")

	page.TypeText("#description", description)
	page.TypeText("#example", example+",")
	page.ClickLabel("Save")
	page.WaitForText("The data is not valid JSON")
	page.WaitUntil(`document.activeElement.id === "example"`)
	assert.Equal(t, description, page.GetText("#description"))
	assert.Equal(t, example+",", page.GetText("#example"))

	page.ClickLabel("All events")
	assert.Equal(t, "beforeunload", <-page.Dialogs, "the rejected edits are still unsaved")

	page.TypeText("#example", example)
	app.Intercept(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
	page.ClickLabel("Save")
	page.WaitForText("The server could not be reached.")
	assert.Equal(t, example, page.GetText("#example"))
	app.Intercept(nil)
	page.ClickLabel("Save")
	page.WaitForText("Edited")
	assert.Contains(t, page.GetText(".fold[open]"), `"data":`+example)
	page.CheckRendering("event")

	page.ClickLabel("All events")
	page.WaitForText(description)
	page.CheckRendering("events")
	page.ClickLabel("content.published")
	page.ClickLabel("Reset")
	page.Click(":popover-open .primary")
	page.WaitForText("are reset")
	page.ClickLabel("content.published")
	assert.Equal(t, builtIn, page.GetText("#example"))
}

func TestEventTypeForm_KeepsEditsOnVersionConflict(t *testing.T) {
	t.Parallel()
	const name = "content.published"
	browser, app := browsertest.New(t), webtest.New(t)
	page := browser.Open(app.SignInAs(models.Admin), app.Path(views.EventTypePath(name)))
	page.TypeText("#description", "Second")
	require.NoError(t, app.Store.Catalog.DescribeEventType(t.Context(), app.Site, "other@example.com", name, 0, "First", "{}"))

	page.ClickLabel("Save")
	page.WaitForText("saved this event type first")
	page.CheckRendering("event-conflict")
	assert.Equal(t, "Second", page.GetText("#description"))
	assert.Equal(t, http.StatusConflict, app.SignInAs(models.Admin).Post(app.Path("/events/reset?version=0&name="+name)).Status)
	stored, err := app.Store.Catalog.GetEventType(t.Context(), app.Site, name)
	require.NoError(t, err)
	assert.Equal(t, "First", stored.Description)
}
