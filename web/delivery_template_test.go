package web_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/testsupport"
	"postern/web/webtest"
)

func TestShowDelivery_ShowsBodyOfEachTemplateVersion(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	app.RunScheduler()
	db := modeltest.OpenDatabase(t, app.DatabaseURL)
	server := testsupport.NewRecordingReceiver(t, testsupport.RespondWithStatus(http.StatusBadRequest))
	receiver := db.AddReceiver(models.ReceiverInput{
		URL: &server.URL, Contract: new("custom"), ContentType: new("text"),
		Template: new("first {{event}} {{secrets.key}}"), TemplateSecrets: &map[string]string{"key": "hunter2"},
	})
	db.SendEvent("created", "{}")
	id := db.ListHistory(history.DeliveryFilter{})[0].ID
	waitForAttempts := func(count int) {
		testsupport.WaitUntil(t, "the attempt is recorded", func() bool { return db.GetDelivery(id).Attempts == count })
	}
	waitForAttempts(1)
	db.ChangeReceiver(receiver, models.ReceiverInput{Template: new("second {{event}}")})
	require.NoError(t, app.Store.Redelivery.ResendDelivery(t.Context(), app.Site, modeltest.Actor, id))
	waitForAttempts(2)

	operator := app.SignInAs(models.Operator)
	page := operator.Get(app.Path("/delivery?delivery=" + id.String())).Body
	assert.Contains(t, page, "first created ****")
	assert.Contains(t, page, "second created")
	assert.NotContains(t, page, "hunter2")

	assert.Equal(t, http.StatusConflict, operator.Post(app.Path("/receivers/"+receiver.ID.String()+"/check")).Status)
	assert.Len(t, server.Requests(), 2, "the check sends no probe")
}
