package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/modeltest"
	"postern/models/testsupport"
	"postern/models/testsupport/chatmock"
	"postern/web/webtest"
)

const (
	shopSite      = "/api/v1/sites/shop"
	operatorSite  = "/api/v1/sites/_operator"
	minimalTarget = `{"url":"http://127.0.0.1:9/hook"}`
)

func newAllSitesClient(t *testing.T) client {
	t.Parallel()
	c := newClient(t, webtest.New(t))
	return c.withKey(c.newAllSitesKey(auth.ScopeManage))
}

// callConcurrently sends callCount requests at once, and returns their statuses in ascending order.
func (c client) callConcurrently(callCount int, getRoute func(index int) string, body string) []int {
	statuses := make([]int, callCount)
	var group sync.WaitGroup
	for i := range statuses {
		group.Go(func() { statuses[i] = c.call(getRoute(i), body).status })
	}
	group.Wait()
	return slices.Sorted(slices.Values(statuses))
}

func TestPutSite_CreatesThenChangesOnlyGivenFields(t *testing.T) {
	c := newAllSitesClient(t)
	const body = `{"name":" Café Étoile ","metadata":{"plan":"pro","crm":12345678901234567890},"max_receivers":5}`
	assert.Equal(t, []int{200, 200, 200, 200, 200, 201}, c.callConcurrently(6, func(int) string { return "PUT " + shopSite }, body))
	site := c.get(shopSite)
	assert.Equal(t, "Café Étoile", site.getField("name"))
	assert.Equal(t, `{"crm":12345678901234567890,"plan":"pro"}`, site.getField("metadata"))
	assert.Equal(t, site.body, c.call("PUT "+shopSite, site.body).requireStatus(200).body)
	assert.Equal(t, "1", c.get(shopSite+"/audit").getField("items.#"), "a repeat is not audited")
	assert.Equal(t, "shop", c.get("/api/v1/sites?search=%C3%A9toile").getField("items.0.slug"))

	changed := c.call("PUT "+shopSite, `{"max_receivers":0,"metadata":{"note":"late payer"}}`).requireStatus(200)
	assert.Equal(t, []string{"Café Étoile", "0"}, []string{changed.getField("name"), changed.getField("max_receivers")})
	audit := c.get(shopSite + "/audit")
	assert.Equal(t, "metadata, max_receivers", audit.getField("items.0.detail"))
	assert.NotContains(t, audit.body, "late payer")
	assert.Equal(t, "{}", c.call("PUT /api/v1/sites/bare", "").requireStatus(201).getField("metadata"))
}

func TestPutSite_InvalidInputCreatesNothing(t *testing.T) {
	c := newAllSitesClient(t)
	c.call("PUT "+shopSite, `{"metadata":[1]}`).requireProblem(422, "metadata", "JSON object")
	c.call("PUT "+shopSite, `{"metadata":{"a":"`+strings.Repeat("x", 8192)+`"}}`).requireProblem(422, "metadata", "8 KiB")
	c.call("PUT "+shopSite, `{"name":"a\nb"}`).requireProblem(422, "name", "one line")
	c.call("PUT "+shopSite, `{"max_receivers":1001}`).requireProblem(422, "max_receivers", "1000")
	c.call("PUT "+shopSite, `{"max_events_per_second":-1}`).requireProblem(422, "max_events_per_second", "from 1")
	c.call("PUT "+shopSite, `{"slug":"other"}`).requireProblem(422, "slug", "another site")
	c.call("PUT /api/v1/sites/MAIN", "").requireProblem(422, "slug", "differs only in case")
	c.call("PUT /api/v1/sites/_mine", "").requireProblem(422, "slug", "starts with")
	assert.Equal(t, "1", c.get("/api/v1/sites").getField("items.#"))
}

func TestPutReceiver_CreatesOnceAndRepeatChangesNothing(t *testing.T) {
	c := newAllSitesClient(t)
	const route = "PUT /receivers/external/crm"
	assert.Equal(t, []int{200, 200, 200, 200, 200, 201}, c.callConcurrently(6, func(int) string { return route }, minimalTarget))
	before, audit := c.get("/receivers").body, c.get("/audit").body
	repeat := c.call(route, minimalTarget).requireStatus(200)
	assert.Equal(t, []string{"crm", "1", ""}, []string{repeat.getField("external_id"), repeat.getField("version"), repeat.getField("secret")})
	assert.Equal(t, before, c.get("/receivers").body)
	assert.Equal(t, audit, c.get("/audit").body)
	assert.Equal(t, 1, strings.Count(audit, `"receiver.`))

	changed := c.call(route, `{"description":"CRM"}`).requireStatus(200)
	assert.Equal(t, []string{"2", "http://127.0.0.1:9/hook"}, []string{changed.getField("version"), changed.getField("url")})
	c.call(route, `{"external_id":"erp"}`).requireProblem(422, "external_id", "another receiver")
	c.call("POST /receivers", withField(minimalTarget, `"external_id":" crm "`)).requireProblem(409, "external_id", "Another receiver")

	c.call("PUT "+shopSite, "").requireStatus(201)
	c.call("PUT "+shopSite+"/receivers/external/crm", minimalTarget).requireStatus(201)
	c.call("DELETE /receivers/"+changed.getField("id"), "").requireStatus(204)
	assert.NotEmpty(t, c.call(route, minimalTarget).requireStatus(201).getField("secret"))
}

func TestPutReceiver_DecodesExternalID(t *testing.T) {
	c := newAllSitesClient(t)
	for segment, expected := range map[string]string{"gid%3A%2F%2Fshop%2F1": "gid://shop/1", "100%25": "100%", "a%2541": "a%41", "%E0%B8%81+b": "ก+b", "health": "health"} {
		assert.Equal(t, expected, c.call("PUT /receivers/external/"+segment, minimalTarget).requireStatus(201).getField("external_id"))
	}
	c.call("PUT /receivers/external/%20", minimalTarget).requireProblem(422, "external_id", "blank")
	c.call("PUT /receivers/external/%FF", minimalTarget).requireProblem(422, "external_id", "UTF-8")
}

func TestPutReceiver_IdempotencyKeyRepeatsSecret(t *testing.T) {
	c := newAllSitesClient(t).withHeader("Idempotency-Key", "k")
	secret := c.call("PUT /receivers/external/crm", minimalTarget).requireStatus(201).getField("secret")
	assert.Equal(t, secret, c.call("PUT /receivers/external/crm", minimalTarget).requireStatus(200).getField("secret"))
}

func TestMaxReceivers_HoldsUnderConcurrentCalls(t *testing.T) {
	c := newAllSitesClient(t)
	c.call("PUT "+mainSite, `{"max_receivers":2}`).requireStatus(200)
	getRoute := func(index int) string { return fmt.Sprint("PUT /receivers/external/", index) }
	assert.Equal(t, []int{201, 201, 422, 422, 422, 422}, c.callConcurrently(6, getRoute, minimalTarget))
	assert.Equal(t, "too_many_receivers", c.call("POST /receivers", minimalTarget).requireStatus(422).getField("code"))

	c.call("PUT "+mainSite, `{"max_receivers":1}`).requireStatus(200)
	c.call("PUT /receivers/external/"+c.get("/receivers").getField("items.0.external_id"), `{"paused":true}`).requireStatus(200)
}

func TestMaxEventsPerSecond_LimitsAPIButNotTransactions(t *testing.T) {
	c := newAllSitesClient(t)
	c.call("PUT "+mainSite, `{"max_events_per_second":1}`).requireStatus(200)
	c.call("POST /events/batch", buildBatch(1000, smallEvent)).requireStatus(202)
	limited := c.call("POST /events", smallEvent).requireStatus(429)
	assert.Equal(t, "event_rate_exceeded", limited.getField("code"))
	retryAfter, err := strconv.Atoi(limited.header.Get("Retry-After"))
	require.NoError(t, err)
	assert.InDelta(t, 900, retryAfter, 100, "the batch used 1,000 seconds of the rate")

	_, err = c.store.DB.Pool.Exec(t.Context(), `SELECT postern.emit('main', 'a', '{}')`)
	require.NoError(t, err)
	c.call("PUT "+mainSite, `{"max_events_per_second":0}`).requireStatus(200)
	c.call("POST /events", smallEvent).requireStatus(202)
}

func TestKeys_CreateListAndRevoke(t *testing.T) {
	c := newAllSitesClient(t)
	c.call("PUT "+shopSite, "").requireStatus(201)
	create := func() apiResponse {
		return c.withHeader("Idempotency-Key", "k").call("POST "+shopSite+"/keys", `{"scope":"emit","name":"Backend"}`).requireStatus(201)
	}
	created := create()
	assert.Equal(t, created.body, create().body)
	token, path := created.getField("key"), "/keys/"+created.getField("id")
	c.withKey(token).call("POST "+shopSite+"/events", smallEvent).requireStatus(202)
	c.withKey(token).call("POST /events", smallEvent).requireStatus(403)
	c.call("POST "+shopSite+"/keys", `{"scope":"root"}`).requireProblem(422, "scope", "emit or manage")

	c.call("POST "+shopSite+"/keys", `{"scope":"manage"}`).requireStatus(201)
	secondPage := c.get(shopSite + "/keys?cursor=" + c.get(shopSite+"/keys?limit=1").getField("next"))
	assert.Equal(t, "Backend", secondPage.getField("items.0.name"))
	assert.NotContains(t, secondPage.body, token)

	c.call("DELETE "+mainSite+path, "").requireStatus(404)
	c.call("DELETE "+shopSite+"/keys/x", "").requireStatus(404)
	c.call("DELETE "+shopSite+path, "").requireStatus(204)
	c.withKey(token).call("POST "+shopSite+"/events", smallEvent).requireStatus(401)
	assert.Empty(t, create().getField("key"))
}

func TestOperatorSite_IsRestrictedAndUnlisted(t *testing.T) {
	c := newAllSitesClient(t)
	assert.Equal(t, "1", c.get("/api/v1/sites").getField("items.#"))
	assert.Equal(t, "4", c.call("PUT "+operatorSite+"/receivers/external/chat", minimalTarget).requireStatus(201).getField("events.#"))
	assert.Equal(t, "1", c.call("PUT "+operatorSite+"/receivers/external/chat", `{"events":[]}`).requireStatus(200).getField("version"))

	c.withKey(c.newKey(c.site, auth.ScopeManage)).call("GET "+operatorSite+"/receivers", "").requireStatus(403)
	c.call("POST "+operatorSite+"/keys", `{"scope":"emit"}`).requireProblem(403, "", "no members, guests or keys")
	c.call("POST "+operatorSite+"/portal-links", `{"role":"viewer","display_name":"A"}`).requireProblem(403, "", "no members, guests or keys")
	c.call("DELETE "+operatorSite, "").requireProblem(409, "", "cannot be deleted")
	site, err := c.store.Sites.GetSite(t.Context(), models.OperatorSlug)
	require.NoError(t, err)
	_, err = c.store.Auth.CreateInvitation(t.Context(), site, modeltest.Actor, models.Viewer, "A")
	require.ErrorContains(t, err, "no members")
	_, err = c.store.Auth.AddUser(t.Context(), site, modeltest.Actor, "a@example.com", "correct horse battery", models.Viewer)
	require.ErrorContains(t, err, "no members")
}

func TestOperatorSite_PostsOtherSitesAlertsToChat(t *testing.T) {
	t.Parallel()
	c, chat, gone := startApp(t), chatmock.New(t, "slack"), newReceiverServer(t, http.StatusGone)
	c = c.withKey(c.newAllSitesKey(auth.ScopeManage))
	c.call("PATCH /api/v1/settings", `{"contracts":["standard"]}`).requireStatus(200)
	slack := fmt.Sprintf(`{"contract":"slack","url":%q,"events":[%q]}`, chat.URL, models.SystemEventDisabled)
	c.call("POST /receivers", slack).requireProblem(422, "contract", "standard")
	c.call("PUT "+operatorSite+"/receivers/external/alerts", slack).requireStatus(201)

	c.addReceiver(gone.URL, "")
	c.emitAndWait(smallEvent)
	// The dead letter's alert may be the first of this minute.
	testsupport.WaitUntil(t, "a queued alert", func() bool {
		_, err := c.store.DB.Pool.Exec(t.Context(), `DELETE FROM postern.operator_digest`)
		require.NoError(t, err)
		return c.get(operatorSite+"/deliveries").getField("items.#") == "1"
	})
	assert.Regexp(t, `^Receivers disabled: 1, in main \(http://127.0.0.1:\d+\)\. .*410`, chat.WaitForMessages(t, 1)[0].Text)
}
