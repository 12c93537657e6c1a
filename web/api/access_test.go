package api_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/auth"
	"postern/models/modeltest"
)

// importRoute takes a foreign document as its body, which may have any field.
const importRoute = "POST /api/v1/event-types/import"

type example struct {
	route, body string
	status      int
}

// prepareExamples seeds the site main, and returns a valid request for each operation. They must run in order.
func prepareExamples(c client) []example {
	rejectingID := c.addReceiver(newReceiverServer(c.t, http.StatusBadRequest).URL, `,"events":["content.*"]`)
	event := c.emitAndWait(smallEvent).getField("id")
	failed := c.get("/deliveries").getField("items.0.id")
	paused := c.addReceiver(newReceiverServer(c.t, http.StatusOK).URL, `,"paused":true`)
	pending := c.call("POST /receivers/"+paused+"/test", "").requireStatus(202).getField("delivery_id")
	backfill := `{"kind":"backfill","receiver_id":"` + paused + `"}`
	// More events than a recovery queues at once, so that it keeps running while its receiver is paused.
	late := c.addReceiver(newReceiverServer(c.t, http.StatusOK).URL, `,"paused":true,"events":["none"]`)
	for range 3 {
		c.call("POST /events/batch", buildBatch(1000, `{"event":"old","data":{}}`)).requireStatus(202)
	}
	c.call("PATCH /receivers/"+late, `{"version":1,"events":["old"]}`).requireStatus(200)
	recovery := c.call("POST /recoveries", `{"kind":"backfill","receiver_id":"`+late+`"}`).requireStatus(202).getField("id")
	polling := c.call("POST /receivers", `{"transport":"poll","events":["none"]}`).requireStatus(201).getField("id")
	key, err := c.store.Auth.CreateKey(c.t.Context(), c.site, modeltest.Actor, "", auth.ScopeEmit)
	require.NoError(c.t, err)
	const erase = `{"data_field":"email","data_value":"nobody@example.com"}`
	allSitesErasure := c.withKey(c.newAllSitesKey(auth.ScopeManage)).call("POST /api/v1/events/erase", erase).requireStatus(202).getField("id")

	return []example{
		{"POST /events", `{"event":"a","data":{}}`, 202},
		{"POST /events/batch", buildBatch(2, `{"event":"a","data":{}}`), 202},
		{"GET /events/" + event, "", 200},
		{"POST /receivers", `{"url":"http://127.0.0.1:9/","enabled":false}`, 201},
		{"PUT /receivers/external/crm", `{"url":"http://127.0.0.1:9/","enabled":false}`, 201},
		{"GET /receivers", "", 200},
		{"GET /receivers/" + rejectingID, "", 200},
		{"PATCH /receivers/" + rejectingID, `{"version":1,"description":"Search"}`, 200},
		{"POST /receivers/" + rejectingID + "/rotate", "", 200},
		{"POST /receivers/" + rejectingID + "/rotate/finish", "", 200},
		{"POST /receivers/" + rejectingID + "/rotate", "{}", 200},
		{"POST /receivers/" + rejectingID + "/rotate/discard", "", 200},
		{"POST /receivers/" + paused + "/test", "", 202},
		{"GET /receivers/" + rejectingID + "/health", "", 200},
		{"POST /receivers/" + polling + "/poll-token", "", 200},
		{"POST /filters/try", `{"filter":"$.a == 1"}`, 200},
		{"GET /deliveries", "", 200},
		{"GET /deliveries/" + failed, "", 200},
		{"POST /deliveries/" + pending + "/cancel", "", 200},
		{"GET /dead-letters", "", 200},
		{"GET /dead-letters/export", "", 200},
		{"GET /dead-letters/" + failed, "", 200},
		{"POST /dead-letters/" + failed + "/replay", "", 202},
		{"POST /deliveries/" + failed + "/resend", "", 202},
		{"POST /dead-letters/replay", `{"all":true}`, 202},
		{"POST /dead-letters/mark-replayed", `{"all":true}`, 200},
		{"POST /dead-letters/clear", `{"all":true}`, 200},
		{"POST /recoveries/count", backfill, 200},
		{"POST /recoveries", backfill, 202},
		{"GET /recoveries", "", 200},
		{"GET /recoveries/" + recovery, "", 200},
		{"POST /recoveries/" + recovery + "/cancel", "", 200},
		{"POST /portal-links", `{"role":"viewer","display_name":"Support"}`, 201},
		{"GET /audit", "", 200},
		{"GET /events", "", 200},
		{"GET /overview", "", 200},
		{"GET /api/v1/overview", "", 200},
		{"GET /usage", "", 200},
		{"GET /api/v1/usage", "", 200},
		{"POST /events/erase", erase, 202},
		{"GET /erasures", "", 200},
		{"GET /erasures/" + c.call("POST /events/erase", erase).requireStatus(202).getField("id"), "", 200},
		{"POST /api/v1/events/erase", erase, 202},
		{"GET /api/v1/erasures", "", 200},
		{"GET /api/v1/erasures/" + allSitesErasure, "", 200},
		{"DELETE /events/" + event + "/data", "", 204},
		{"DELETE /receivers/" + rejectingID, "", 204},
		{"POST /api/v1/sites", `{"slug":"shop"}`, 201},
		{"GET /api/v1/sites", "", 200},
		{"GET /api/v1/settings", "", 200},
		{"PATCH /api/v1/settings", `{"brand":{"name":"Acme"}}`, 200},
		{"PUT /api/v1/event-types/orders%2Fcreate", `{"description":"An order.","example":{"id":1},"schema":null}`, 201},
		{"GET /api/v1/event-types", "", 200},
		{"GET /api/v1/event-types/orders%2Fcreate", "", 200},
		{"DELETE /api/v1/event-types/orders%2Fcreate", "", 204},
		{importRoute, `{"webhooks":{"a":{"post":{}}}}`, 200},
		{"GET " + mainSite, "", 200},
		{"PUT " + mainSite, `{"name":"Main","metadata":{"plan":"pro"}}`, 200},
		{"POST " + mainSite + "/keys", `{"scope":"emit"}`, 201},
		{"GET " + mainSite + "/keys", "", 200},
		{"DELETE " + mainSite + "/keys/" + strconv.FormatInt(key.ID, 10), "", 204},
		{"DELETE " + mainSite, "", 204},
	}
}

func TestOperations_MatchOpenAPIDocument(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	untested := map[string]bool{}
	for _, calls := range c.spec.Paths {
		for _, call := range calls {
			untested[call.OperationID] = true
		}
	}
	// No API key opens these two. The client of polling_test.go validates their responses.
	delete(untested, "pollDeliveries")
	delete(untested, "acknowledgeDeliveries")
	owner := c.withKey(c.newAllSitesKey(auth.ScopeManage))
	for _, e := range prepareExamples(c) {
		owner.call(e.route, e.body).requireStatus(e.status)

		method, path, _ := strings.Cut(e.route, " ")
		if !strings.HasPrefix(path, "/api") {
			path = mainSite + path
		}
		call := c.spec.findOperation(httptest.NewRequest(method, path, nil))
		delete(untested, call.OperationID)
		if e.body != "" {
			assert.NoError(t, c.spec.validate(call.RequestBody.Content["application/json"].Schema, e.body), e.route)
		}
	}
	assert.Empty(t, untested)
}

func TestOperations_RejectUnauthorizedKeysAndUnknownFields(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	calls := prepareExamples(c)
	other, err := c.store.Sites.CreateSite(t.Context(), modeltest.Actor, "other")
	require.NoError(t, err)
	otherSiteClient := c.withKey(c.newKey(other, auth.ScopeManage))
	emitters := []client{c.withKey(c.newKey(c.site, auth.ScopeEmit)), c.withKey(c.newAllSitesKey(auth.ScopeEmit))}
	owner := c.withKey(c.newAllSitesKey(auth.ScopeManage))
	audit, history := c.get("/audit").body, c.get("/deliveries?limit=1").getField("items.0.id")

	for _, e := range calls {
		t.Log(e.route)
		method, path, _ := strings.Cut(e.route, " ")
		assert.Equal(t, "Bearer", c.withKey("").call(e.route, e.body).requireStatus(401).header.Get("WWW-Authenticate"))
		c.withKey("postern_unknown").call(e.route, e.body).requireStatus(401)
		otherSiteClient.call(e.route, e.body).requireStatus(403)
		for _, emitter := range emitters {
			if e.route != "POST /events" && e.route != "POST /events/batch" {
				emitter.call(e.route, e.body).requireProblem(403, "", "key")
			}
		}
		if strings.HasPrefix(path, "/api") {
			c.call(e.route, e.body).requireProblem(403, "", "all sites")
		} else if namesAnID := len(path) > 32; namesAnID {
			otherSiteClient.call(method+" /api/v1/sites/other"+path, e.body).requireStatus(404)
		}
		for _, field := range []string{"site", "site_id", "tenant_id"} {
			if method == http.MethodGet || e.route == importRoute {
				owner.call(e.route+"?"+field+"=other", "").requireProblem(403, field, "another site")
			} else {
				owner.call(e.route, withField(e.body, `"`+field+`":"other"`)).requireProblem(403, field, "another site")
			}
		}
		owner.call(e.route+"?tpyo=1", e.body).requireProblem(422, "tpyo", "tpyo")
		if method != http.MethodGet && e.route != importRoute {
			owner.call(e.route, withField(e.body, `"tpyo":1`)).requireProblem(422, "tpyo", "tpyo")
		}
	}
	assert.Equal(t, audit, c.get("/audit").body, "nothing was changed")
	assert.Equal(t, history, c.get("/deliveries?limit=1").getField("items.0.id"), "nothing was emitted")

	for _, emitter := range emitters {
		emitter.call("POST /events", smallEvent).requireStatus(202)
		emitter.call("POST /events/batch", buildBatch(1, smallEvent)).requireStatus(202)
	}
}

func withField(object, field string) string {
	if len(object) <= len("{}") {
		return "{" + field + "}"
	}
	return "{" + field + "," + object[1:]
}

func TestRoutes_UnknownResourcesReturnProblems(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	for _, path := range []string{"/events/x", "/receivers/x", "/deliveries/x", "/dead-letters/x", "/recoveries/x", "/nothing"} {
		c.call("GET "+path, "").requireStatus(404)
	}
	c.call("PUT /events", smallEvent).requireStatus(405)
	owner := c.withKey(c.newAllSitesKey(auth.ScopeManage))
	owner.call("POST /api/v1/sites/nowhere/events", smallEvent).requireProblem(404, "", "no such site")
	owner.call("POST /api/v1/sites//events", smallEvent).requireStatus(404)
	c.withKey("").withHeader("Authorization", "bearer  "+c.key).get("/receivers")
}

func TestSites_CreateListDeleteAndPortalLinks(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	owner := c.withKey(c.newAllSitesKey(auth.ScopeManage))
	const shop = "/api/v1/sites/shop"

	assert.Equal(t, "shop", owner.call("POST /api/v1/sites", `{"slug":" shop "}`).requireStatus(201).getField("slug"))
	owner.call("POST /api/v1/sites", `{"slug":"shop"}`).requireProblem(409, "slug", "exists")
	owner.call("POST /api/v1/sites", `{"slug":"a/b"}`).requireProblem(422, "slug", "letters")
	first := owner.get("/api/v1/sites?limit=1")
	assert.Equal(t, "shop", first.getField("items.0.slug"))
	assert.Equal(t, "main", owner.get("/api/v1/sites?cursor="+first.getField("next")).getField("items.0.slug"))
	assert.Equal(t, "1", owner.get("/api/v1/sites?search=ho").getField("items.#"))
	owner.call("POST "+shop+"/events", smallEvent).requireStatus(202)

	link := owner.call("POST "+shop+"/portal-links", `{"role":"Operator","display_name":"ฝ่ายบริการ"}`).requireStatus(201)
	token, found := strings.CutPrefix(link.getField("url"), c.origin+"/portal/")
	require.True(t, found, link.body)
	stored, err := c.store.Auth.GetLink(t.Context(), auth.PortalLink, token)
	require.NoError(t, err)
	assert.Equal(t, []string{"shop", "operator", "ฝ่ายบริการ"}, []string{stored.Site.Slug, string(stored.Role), stored.Name})
	owner.call("POST "+shop+"/portal-links", `{"role":"viewer"}`).requireProblem(422, "display_name", "name")
	owner.call("POST "+shop+"/portal-links", `{"role":"king","display_name":"a"}`).requireProblem(422, "role", "viewer")

	owner.call("DELETE "+shop, "").requireStatus(204)
	owner.call("POST "+shop+"/events", smallEvent).requireStatus(404)
}
