package receivers_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/models/receivers"
)

func TestPreviewRequest_UsesRecentEventOrExample(t *testing.T) {
	t.Parallel()
	db := modeltest.NewDatabase(t)
	input := models.ReceiverInput{Contract: new("slack"), Events: &[]string{"order.*"}, Template: new("{{event}}: {{data.title}}")}
	preview := func(example models.Event) receivers.Preview {
		result, err := db.Receivers.PreviewRequest(t.Context(), db.Main, models.ID{}, input, example)
		require.NoError(t, err)
		return result
	}
	assert.Equal(t, "content.published: Opening hours", preview(models.Event{}).Text)
	example := models.Event{Name: "order.paid", Data: `{"title":"A & B"}`}
	assert.Equal(t, receivers.Preview{
		Event: "order.paid", IsExample: true, Method: "POST", ContentType: "application/json",
		Body: `{"text":"order.paid: A &amp; B"}`, Text: "order.paid: A &amp; B",
	}, preview(example))

	db.SendEvent("order.created", `{"title":"older"}`)
	db.SendEvent("order.created", `{"title":"newer"}`)
	db.SendEvent("user.created", `{"title":"not subscribed"}`)
	assert.Equal(t, "order.created: newer", preview(example).Text)
	assert.False(t, preview(example).IsExample)

	erased := db.SendEvent("order.created", `{"title":"erased"}`)
	require.NoError(t, db.Erasure.EraseEvent(t.Context(), db.Main, modeltest.Actor, erased.ID))
	assert.Equal(t, "order.created: newer", preview(example).Text)
}

func TestPreviewRequest_MasksSecretsAndSavesNothing(t *testing.T) {
	t.Parallel()
	db := modeltest.NewDatabase(t)
	receiver := db.AddReceiver(models.ReceiverInput{Contract: new("custom"), TemplateSecrets: &map[string]string{"key": "stored value"}})
	preview, err := db.Receivers.PreviewRequest(t.Context(), db.Main, receiver.ID, models.ReceiverInput{Template: new(`[{{secrets.key}}]`)}, models.Event{})
	require.NoError(t, err)
	assert.Equal(t, `["****"]`, preview.Body)
	assert.Equal(t, 1, db.CountRows("receiver_templates"))

	_, err = db.Receivers.PreviewRequest(t.Context(), db.Main, receiver.ID, models.ReceiverInput{Template: new("[\n{{title}}]")}, models.Event{})
	require.True(t, models.HasFieldError(err, "template"))
	assert.ErrorContains(t, err, "line 2, column 1")
}
