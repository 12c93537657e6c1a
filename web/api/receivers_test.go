package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestUpdateReceiver_AcceptsGetResponse(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	const secret, token = "a-secret-of-my-own-choosing", "Bearer t0ken"
	created := c.call("POST /receivers", `{"url":"http://127.0.0.1:9/hook","contract":"nextpdf","secret":"`+secret+`",
		"events":["content.*"],"filter":"$.locale == \"th\"","headers":{"Authorization":"`+token+`"},
		"paused":true,"ordered":true,"rate_per_second":0.5,"disable_after_days":3,"timeout_seconds":2,"max_in_flight":4,
		"retry":{"preset":"aggressive","attempts":3}}`).requireStatus(201)
	assert.Equal(t, secret, created.getField("secret"))
	path := "/receivers/" + created.getField("id")

	read := c.get(path)
	saved := c.call("PATCH "+path, strings.Replace(read.body, `"description":""`, `"description":"ค้นหา"`, 1)).requireStatus(200)
	for fieldPath, expected := range map[string]string{
		"version": "2", "description": "ค้นหา", "contract": "nextpdf", "events.0": "content.*", "filter": `$.locale == "th"`,
		"headers.Authorization": "****", "paused": "true", "ordered": "true", "rate_per_second": "0.5", "disable_after_days": "3",
		"timeout_seconds": "2", "max_in_flight": "4", "retry": `{"preset":"aggressive","attempts":3}`,
	} {
		assert.Equal(t, expected, saved.getField(fieldPath), fieldPath)
	}
	assert.True(t, strings.HasSuffix(saved.getField("updated_at"), "Z"))
	audit := c.get("/audit")
	assert.Equal(t, []string{"receiver.updated", "description"}, []string{audit.getField("items.0.action"), audit.getField("items.0.detail")})
	assert.Contains(t, audit.getField("items.0.actor"), "key")
	for _, r := range []apiResponse{read, saved, audit, c.get("/receivers")} {
		assert.NotContains(t, r.body, secret)
		assert.NotContains(t, r.body, token)
	}

	c.call("PATCH "+path, read.body).requireProblem(409, "version", "version 2")
	c.call("PATCH "+path, `{"enabled":false}`).requireProblem(422, "version", "Give the version")
	c.call("PATCH "+path, `{"version":2,"id":"`+strings.Repeat("1", 32)+`"}`).requireProblem(422, "id", "another receiver")
	c.call("PATCH "+path, `{"version":2,"enabled":false}`).requireStatus(200)
	assert.Equal(t, "0", c.get("/receivers?enabled=true").getField("items.#"))
	assert.Equal(t, "1", c.get("/receivers?enabled=False&limit=&cursor=").getField("items.#"))
	c.call("DELETE "+path, "").requireStatus(204)
	c.call("DELETE "+path, "").requireStatus(404)
}

func TestValidation_NamesInvalidField(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	for _, test := range []struct{ route, body, field, words string }{
		{"POST /receivers", `{}`, "url", "URL"},
		{"POST /receivers", `{"url":"https://example.com/` + strings.Repeat("a", 2048) + `"}`, "url", "048"},
		{"POST /receivers", `{"enabled":"yes"}`, "enabled", "true or false"},
		{"POST /receivers", `{"events":"a"}`, "events", "a list"},
		{"POST /receivers", `{"max_in_flight":1.5}`, "max_in_flight", "a whole number"},
		{"POST /receivers", `{"retry":{"attemps":2}}`, "retry.attemps", "spelling"},
		{"POST /receivers", `{"headers":{"Token: abc":1}}`, "headers", "names and strings"},
		{"POST /filters/try", `{"filter":"$.a =="}`, "filter", "cannot be read"},
		{"GET /receivers?enabled=maybe", "", "enabled", "true or false"},
		{"GET /receivers?limit=501", "", "limit", "500"},
		{"GET /receivers?limit=ten", "", "limit", "a whole number"},
		{"GET /receivers?cursor=x", "", "cursor", "next"},
		{"GET /deliveries?receiver_id=7", "", "receiver_id", "an id"},
		{"GET /deliveries?state=lost", "", "state", "pending"},
		{"GET /deliveries?state=failed&state=pending", "", "state", "twice"},
		{"GET /deliveries?since=yesterday", "", "since", "year first"},
		{"GET /deliveries?data_field=a", "", "data_value", "value"},
		{"GET /dead-letters?cause=bad", "", "cause", "refused"},
		{"GET /dead-letters/export?format=xml", "", "format", "csv"},
		{"GET /dead-letters/export?cause=bad", "", "cause", "refused"},
		{"POST /dead-letters/clear", `{"ids":["x"]}`, "ids[0]", "an id"},
		{"POST /recoveries", `{"kind":"resend"}`, "receiver_id", "receiver"},
	} {
		t.Run(test.field+" "+test.words, func(t *testing.T) {
			c.withTest(t).call(test.route, test.body).requireProblem(422, test.field, test.words)
		})
	}
}

func TestRotateSecret_StagesOrOverlaps(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	staging := "/receivers/" + c.addReceiver("http://127.0.0.1:9/", "")
	rotated := c.call("POST "+staging+"/rotate", "").requireStatus(200)
	assert.NotEmpty(t, rotated.getField("secret"))
	assert.Equal(t, "true", rotated.getField("secret_staged"))
	replacement := c.call("POST "+staging+"/rotate", "").requireStatus(200)
	c.call("POST "+staging+"/rotate/finish", `{"secret_version":`+rotated.getField("secret_version")+`}`).requireProblem(409, "secret_version", "newer secret")
	assert.Equal(t, "false", c.call("POST "+staging+"/rotate/finish", `{"secret_version":`+replacement.getField("secret_version")+`}`).requireStatus(200).getField("secret_staged"))
	c.call("POST "+staging+"/rotate", "").requireStatus(200)
	assert.Equal(t, "false", c.call("POST "+staging+"/rotate/discard", "").requireStatus(200).getField("secret_staged"))
	c.call("POST "+staging+"/rotate/finish", "").requireProblem(409, "", "not being rotated")

	overlapping := "/receivers/" + c.addReceiver("http://127.0.0.1:9/", `,"contract":"standard"`)
	c.call("POST "+overlapping+"/rotate", `{"overlap_seconds":1e30}`).requireProblem(422, "overlap_seconds", "30 days")
	rotated = c.call("POST "+overlapping+"/rotate", `{"overlap_seconds":60}`).requireStatus(200)
	assert.Regexp(t, "^whsec_", rotated.getField("secret"))
	assert.Regexp(t, "Z$", rotated.getField("overlap_until"))
	finished := c.call("POST "+overlapping+"/rotate/finish", "").requireStatus(200)
	assert.Equal(t, []string{"null", ""}, []string{finished.getField("overlap_until"), finished.getField("secret")})
}

func TestReceiver_TestEventHealthAndFilters(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	path := "/receivers/" + c.addReceiver(newReceiverServer(t, http.StatusNoContent).URL, `,"filter":"$.locale == \"th\""`)
	c.waitForField("/deliveries/"+c.call("POST "+path+"/test", "").requireStatus(202).getField("delivery_id"), "state", "delivered")
	c.waitForField(path+"/health", "hours.#", "24")

	assert.Equal(t, "1", c.emitAndWait(`{"event":"a","data":{"locale":"th"}}`).getField("deliveries"))
	assert.Equal(t, "0", c.emitAndWait(`{"event":"a","data":{"locale":"vi"}}`).getField("deliveries"))
	results := c.call("POST /filters/try", `{"filter":"$.locale == \"vi\"","events":["a"]}`).requireStatus(200)
	assert.Equal(t, []string{"true", "false"}, []string{results.getField("items.0.passes"), results.getField("items.1.passes")})

	c.call("PATCH "+path, `{"version":1,"paused":true}`).requireStatus(200)
	c.call("POST /events", `{"event":"a","data":{"locale":"th"}}`).requireStatus(202)
	assert.Equal(t, "1", c.get(path+"/health").getField("backlog"))
}
