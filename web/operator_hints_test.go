package web_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/models/stores"
	"postern/scheduler/egress"
	"postern/views"
	"postern/web"
	"postern/web/webtest"
)

func TestBlockedURL_NamesFlagOnlyToOwner(t *testing.T) {
	t.Parallel()
	guard, err := egress.New(egress.Config{})
	require.NoError(t, err)
	t.Cleanup(guard.Close)
	app := webtest.New(t, func(config *web.Config) {
		databaseURL := config.Store.DB.Pool.Config().ConnString()
		config.Store, _ = modeltest.Open(t, stores.Config{DatabaseURL: databaseURL, CheckDestination: guard.CheckURL})
	})
	saveBlockedURL := func(client *webtest.Client) string {
		response := client.WithHTMX().Post(app.Path("/receivers"), "url", "http://127.0.0.1:9000", "contract", "standard")
		require.Equal(t, http.StatusUnprocessableEntity, response.Status)
		require.Contains(t, response.Body, "a loopback address")
		return response.Body
	}
	assert.Contains(t, saveBlockedURL(app.SignInOwner()), "--allow-destination main=127.0.0.1/32:9000")
	assert.NotContains(t, saveBlockedURL(app.SignInAdmin()), "--allow")
	assert.NotContains(t, saveBlockedURL(app.SignInAs(models.Admin)), "--allow")
	assert.NotContains(t, views.TroubleshootingHint(models.CauseBlocked, nil), "--allow")
}
