package api_test

import (
	"net/http"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/auth"
	"postern/models/modeltest"
	"postern/web/webtest"
)

func countAuditEntries(c client) string { return c.get("/audit?limit=200").getField("items.#") }

func TestIdempotencyKey_RepeatsEveryCreatingCall(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	c := newClient(t, app)
	c = c.withKey(c.newAllSitesKey(auth.ScopeManage))
	deliveryID := modeltest.CreateFailedDelivery(t, modeltest.OpenDatabase(t, app.DatabaseURL)).ID.String()
	receiverID := c.get("/receivers").getField("items.0.id")

	for _, call := range []struct{ route, body string }{
		{"POST /api/v1/sites", `{"slug":"shop"}`},
		{"POST /receivers", `{"url":"https://receiver.example/token","headers":{"X-A":"b"}}`},
		{"POST /portal-links", `{"role":"viewer","display_name":"a"}`},
		{"POST /receivers/" + receiverID + "/rotate", ""},
		{"POST /receivers/" + receiverID + "/test", ""},
		{"POST /recoveries", `{"kind":"resend","receiver_id":"` + receiverID + `"}`},
		{"POST /dead-letters/replay", `{"all":true}`},
		{"POST /dead-letters/" + deliveryID + "/replay", ""},
		{"POST /deliveries/" + deliveryID + "/resend", ""},
	} {
		keyed := c.withHeader("Idempotency-Key", call.route)
		first := keyed.call(call.route, call.body)
		require.Less(t, first.status, 300, "%s: %s", call.route, first.body)
		assert.Empty(t, first.header.Get("Idempotent-Replayed"), call.route)
		entryCount := countAuditEntries(c)

		repeat := keyed.call(call.route, call.body).requireStatus(first.status)
		assert.Equal(t, first.body, repeat.body, call.route)
		assert.Equal(t, "true", repeat.header.Get("Idempotent-Replayed"), call.route)
		assert.Equal(t, entryCount, countAuditEntries(c), call.route)
	}
}

func TestIdempotencyKey_ComparesContentAndCaller(t *testing.T) {
	t.Parallel()
	c := newClient(t, webtest.New(t)).withHeader("Idempotency-Key", "k")
	c.call("POST /receivers", `{"url":""}`).requireStatus(http.StatusUnprocessableEntity)
	const body = `{"url":"https://receiver.example/token","description":"a"}`
	first := c.call("POST /receivers", body).requireStatus(http.StatusCreated)
	assert.Equal(t, "https://receiver.example/token", first.getField("url"))

	assert.Equal(t, first.body, c.call("POST /receivers", ` {"description": "a", "url": "https://receiver.example/token"}`).body)
	c.call("POST /receivers", `{"url":"https://receiver.example/other"}`).requireProblem(http.StatusConflict, "Idempotency-Key", "other content")
	c.call("POST /receivers/"+first.getField("id")+"/test", "").requireStatus(http.StatusConflict)
	assert.NotEqual(t, first.getField("id"), c.withKey(c.newKey(c.site, auth.ScopeManage)).call("POST /receivers", body).getField("id"))
}

func TestIdempotencyKey_WithholdsChangedSecret(t *testing.T) {
	t.Parallel()
	c := newClient(t, webtest.New(t))
	create := func() apiResponse {
		return c.withHeader("Idempotency-Key", "create").call("POST /receivers", `{"url":"https://receiver.example/","contract":"standard"}`).requireStatus(http.StatusCreated)
	}
	first := create()
	require.NotEmpty(t, create().getField("secret"))
	rotate := func() apiResponse {
		return c.withHeader("Idempotency-Key", "rotate").call("POST /receivers/"+first.getField("id")+"/rotate", "").requireStatus(http.StatusOK)
	}
	require.NotEmpty(t, rotate().getField("secret"))
	assert.Equal(t, []string{first.getField("id"), ""}, []string{create().getField("id"), create().getField("secret")})
	c.call("DELETE /receivers/"+first.getField("id"), "").requireStatus(http.StatusNoContent)
	assert.Empty(t, rotate().getField("secret"))

	createLink := func() apiResponse {
		return c.withHeader("Idempotency-Key", "link").call("POST /portal-links", `{"role":"viewer","display_name":"a"}`).requireStatus(http.StatusCreated)
	}
	link, err := c.store.Auth.GetLink(t.Context(), auth.PortalLink, path.Base(createLink().getField("url")))
	require.NoError(t, err)
	_, err = c.store.Auth.RedeemPortalLink(t.Context(), link, auth.ClientInfo{})
	require.NoError(t, err)
	assert.Empty(t, createLink().getField("url"))

	require.NoError(t, c.store.Auth.RevokeKey(t.Context(), c.site, modeltest.Actor, *link.APIKeyID))
	sessions, err := c.store.Auth.ListPortalSessions(t.Context(), c.site)
	require.NoError(t, err)
	assert.Empty(t, sessions)
}
