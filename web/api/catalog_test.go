package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/auth"
)

func TestEventTypes_PutListAndDelete(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	owner := c.withKey(c.newAllSitesKey(auth.ScopeManage))
	const all = "/api/v1/event-types"
	assert.JSONEq(t, `{"items":[],"next":null}`, owner.get(all).body)

	owner.call("PUT "+all+"/import", `{"description":"An import ended.","example":{"id":1},"schema":{"type":"object"}}`).requireStatus(201)
	changed := owner.call("PUT "+all+"/import", `{"deprecated":true,"schema":null}`).requireStatus(200)
	assert.JSONEq(t, `{"name":"import","description":"An import ended.","example":{"id":1},"deprecated":true}`, changed.body)
	assert.Equal(t, changed.body, owner.get(all+"/import").body)
	owner.call("PUT "+all+"/a%20b", `{}`).requireProblem(422, "name", "event name")
	owner.call("PUT "+all+"/a", `{"example":1}`).requireProblem(422, "example", "object")

	owner.call("PUT "+all+"/user.created", `{"description":"A user."}`).requireStatus(201)
	next := owner.get(all + "?limit=1").getField("next")
	assert.Equal(t, "user.created", owner.get(all+"?cursor="+next).getField("items.0.name"))
	owner.call("GET "+all+"?cursor=!", "").requireProblem(422, "cursor", "invalid")
	owner.call("DELETE "+all+"/user.created", "").requireStatus(204)
	owner.call("GET "+all+"/user.created", "").requireStatus(404)
}

func TestEventTypes_NameMayContainSlashAndColon(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	key := c.newAllSitesKey(auth.ScopeManage)
	c.withKey(key).call("PUT /api/v1/event-types/shop%3Aorders%2Fcreate", `{}`).requireStatus(201)

	// Unescaped, the path does not match the OpenAPI document, so the validating client cannot send it.
	request, err := http.NewRequestWithContext(t.Context(), http.MethodDelete, c.origin+"/api/v1/event-types/shop:orders/create", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := httpClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusNoContent, response.StatusCode)
}

func TestSendTest_SendsExampleOfEventType(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	c.withKey(c.newAllSitesKey(auth.ScopeManage)).call("PUT /api/v1/event-types/invoice.paid", `{"example":{"total":1.50}}`).requireStatus(201)
	server := newReceiverServer(t, http.StatusOK)
	route := "POST /receivers/" + c.addReceiver(server.URL, `,"contract":"standard","events":["other"]`) + "/test"

	c.call(route, `{"event":"invoice.unpaid"}`).requireProblem(422, "event", "invoice.unpaid")
	delivery := "/deliveries/" + c.call(route, `{"event":" invoice.paid "}`).requireStatus(202).getField("delivery_id")
	c.waitForField(delivery, "state", "delivered")
	assert.Equal(t, "true", c.get(delivery).getField("test"))
	assert.Regexp(t, `^\{"type":"invoice.paid",.*"data":\{"total":1.50\}\}$`, server.Requests()[0].Body)
}

func TestCreatePortalLink_ValidatesOptions(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	createLink := func(fields string) apiResponse {
		return c.call("POST /portal-links", `{"role":"admin","display_name":"Ann",`+fields+`}`)
	}
	for _, returnURL := range []string{"javascript:alert(1)", "/settings", "//example.com", "https://"} {
		createLink(`"return_url":"`+returnURL+`"`).requireProblem(422, "return_url", "https://")
	}
	createLink(`"locale":"not a tag"`).requireProblem(422, "locale", "language tag")
	createLink(`"embed":true`).requireProblem(422, "embed", "portal_origins")

	c.withKey(c.newAllSitesKey(auth.ScopeManage)).call("PATCH /api/v1/settings", `{"portal_origins":["https://app.example.com"]}`).requireStatus(200)
	linkURL := createLink(`"embed":true,"locale":"TH_th","return_url":" https://app.example.com/a?b "`).requireStatus(201).getField("url")
	link, err := c.store.Auth.GetLink(t.Context(), auth.PortalLink, strings.TrimPrefix(linkURL, c.origin+"/embed/portal/"))
	require.NoError(t, err)
	assert.Equal(t, auth.PortalOptions{ReturnURL: "https://app.example.com/a?b", Locale: "th", Embed: true}, link.PortalOptions)
}

func TestImportEventTypes_AcceptsYAMLAndDryRun(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	owner := c.withKey(c.newAllSitesKey(auth.ScopeManage))
	const route, document = "POST /api/v1/event-types/import", "openapi: 3.1.0\nwebhooks:\n  invoice.paid:\n    post: {summary: Paid.}\n"

	assert.JSONEq(t, `{"added":["invoice.paid"],"changed":[],"unchanged":[],"dry_run":true}`, owner.call(route+"?dry_run=true", document).body)
	owner.call("GET /api/v1/event-types/invoice.paid", "").requireStatus(404)
	owner.call(route, document).requireStatus(200)
	assert.Equal(t, "Paid.", owner.get("/api/v1/event-types/invoice.paid").getField("description"))
	owner.call(route, `{"openapi":"3.1.0"}`).requireProblem(422, "document", "no webhooks")
}

func TestSettings_ResponseIsValidPatchBody(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	owner := c.withKey(c.newAllSitesKey(auth.ScopeManage))
	const path = "/api/v1/settings"
	initial := owner.get(path).body
	assert.JSONEq(t, `{"default_contract":"deewan","contracts":[],"brand":{"name":"","logo":"","accent_color":""},"portal_origins":[]}`, initial)

	changed := owner.call("PATCH "+path, `{"contracts":["standard"],"brand":{"name":"Acme","logo":"data:,GIF89a"}}`).requireStatus(200)
	assert.Equal(t, "data:image/gif;base64,R0lGODlh", changed.getField("brand.logo"))
	assert.Equal(t, changed.body, owner.get(path).body)
	assert.Equal(t, "standard", c.call("POST /receivers", `{"url":"http://127.0.0.1:9/"}`).getField("contract"))
	assert.Equal(t, "2", owner.call("PATCH "+path, `{"brand":{"accent_color":"x"},"portal_origins":["x"]}`).requireStatus(422).getField("errors.#"))
	assert.Equal(t, initial, owner.call("PATCH "+path, initial).body)
}
