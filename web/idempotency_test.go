package web_test

import (
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/testsupport"
	"postern/views"
	"postern/web/browsertest"
	"postern/web/webtest"
)

var (
	idempotencyKeyPattern = regexp.MustCompile(`name="idempotency_key" value="(\w+)"`)
	createdTokenPattern   = regexp.MustCompile(`postern_\w{30}|/invite/\w+`)
)

func readIdempotencyKey(t *testing.T, client *webtest.Client, path string) string {
	t.Helper()
	match := idempotencyKeyPattern.FindStringSubmatch(client.Get(path).Body)
	require.NotNil(t, match, path)
	return match[1]
}

func TestCreateOnce_RepeatedFormCreatesNothing(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	owner, d := app.SignInOwner(), modeltest.OpenDatabase(t, app.DatabaseURL)
	for _, form := range []struct {
		path, table, secretTable string
		fields                   []string
	}{
		{app.Path("/keys"), "api_keys", "api_keys", []string{"scope", "emit", "name", "a"}},
		{app.Path("/members"), "one_time_links", "one_time_links", []string{"role", "viewer", "name", "a"}},
		{"/sites", "sites WHERE slug NOT IN ('main', '_operator')", "", []string{"slug", "shop"}},
	} {
		key := readIdempotencyKey(t, owner, form.path)
		assert.NotEqual(t, key, readIdempotencyKey(t, owner, form.path))
		fields := append([]string{views.IdempotencyKeyField, key}, form.fields...)
		first, repeat := owner.Post(form.path, fields...), owner.Post(form.path, fields...)
		require.Less(t, first.Status, http.StatusBadRequest, form.path)
		assert.Equal(t, first.Status, repeat.Status, form.path)

		conflict := owner.Post(form.path, append(fields, "name", "b")...)
		assert.Equal(t, http.StatusConflict, conflict.Status, form.path)
		assert.Contains(t, conflict.Body, "already submitted with other values")
		assert.NotContains(t, conflict.Body, key)
		assert.Equal(t, 1, d.CountRows(form.table), form.path)
		if form.secretTable == "" {
			continue
		}
		token := createdTokenPattern.FindString(first.Body)
		require.NotEmpty(t, token)
		assert.Contains(t, repeat.Body, token)
		d.Exec(`DELETE FROM postern.` + form.secretTable)
		afterRevocation := owner.Post(form.path, fields...).Body
		assert.NotContains(t, afterRevocation, token)
		assert.Contains(t, afterRevocation, "can no longer be shown")
	}
}

func TestStartRecovery_RepeatedFormStartsOne(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	admin, d := app.SignInAdmin(), modeltest.OpenDatabase(t, app.DatabaseURL)
	modeltest.CreateFailedDelivery(t, d)
	path := app.Path(views.RecoveryPath(d.ListHistory(history.DeliveryFilter{})[0].ReceiverID)) + "?kind=resend"
	var fields []string
	for _, match := range regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(admin.Get(path+"&count=1").Body, -1) {
		fields = append(fields, match[1], html.UnescapeString(match[2]))
	}
	for range 2 {
		assert.Equal(t, http.StatusSeeOther, admin.Post(path, fields...).Status)
	}
	assert.Equal(t, 1, d.CountRows("recoveries"))
}

func TestReceiverPage_RetryAfterLostResponseCreatesOne(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	d := modeltest.OpenDatabase(t, app.DatabaseURL)
	page := browser.Open(app.SignInAs(models.Admin), app.Path("?edit=new"))
	pressAndLoseResponse := func(label string) {
		app.Intercept(func(w http.ResponseWriter, r *http.Request, handler http.Handler) {
			if r.Method != http.MethodPost {
				handler.ServeHTTP(w, r)
				return
			}
			handler.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadGateway)
		})
		page.ClickLabel(label)
		page.WaitForText("error 502")
		app.Intercept(nil)
	}

	page.TypeText("#url", "https://receiver.example/hook")
	pressAndLoseResponse("Save receiver")
	page.ClickLabel("Save receiver")
	page.WaitForText("Copy the secret now.")
	assert.Equal(t, 1, d.CountRows("receivers"))

	pressAndLoseResponse("Send test event")
	page.ClickLabel("Send test event")
	page.WaitUntil(`document.querySelector("#receiver-response").innerText !== ""`)
	assert.Equal(t, 1, d.CountRows("queue"))
	page.ClickLabel("Send test event")
	testsupport.WaitUntil(t, "a deliberate second test is queued", func() bool { return d.CountRows("queue") == 2 })
}
