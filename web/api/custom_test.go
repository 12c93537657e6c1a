package api_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/contract"
	"postern/models/testsupport"
)

const titleEvent = `{"event":"content.published","data":{"title":"A \"B\" & C","n":9007199254740993,"url":"https://example.com/a"}}`

func TestCustom_SendsSignedTemplateWithMethodAndContentType(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ fields, expectedMethod, expectedType, expectedBody string }{
		{
			`"template":"{\"text\": \"Published {{data.title}}\", \"n\": {{data.n}}}"`,
			"POST", "application/json", `{"text": "Published A \"B\" & C", "n": 9007199254740993}`,
		},
		{`"method":"put","content_type":"form","template":"title={{data.title}}\r\nsite={{site}}"`, "PUT", contract.ContentTypeForm, `title=A+%22B%22+%26+C&site=main`},
		{`"method":"PATCH","content_type":"text/plain","template":"{{event}}: {{data.title}}"`, "PATCH", "text/plain; charset=utf-8", `content.published: A "B" & C`},
		{`"method":"DELETE","content_type":"text"`, "DELETE", "text/plain; charset=utf-8", ``},
	} {
		t.Run(test.expectedMethod, func(t *testing.T) {
			t.Parallel()
			c := startApp(t)
			server := testsupport.NewRecordingReceiver(t, func(_ http.ResponseWriter, r *http.Request) { assert.Equal(t, test.expectedMethod, r.Method) })
			created := c.call("POST /receivers", fmt.Sprintf(`{"url":%q,"contract":"custom",%s}`, server.URL, test.fields)).requireStatus(http.StatusCreated)
			delivery := c.emitAndGetDelivery(titleEvent)

			request := server.Requests()[0]
			assert.Equal(t, []string{test.expectedType, test.expectedBody}, []string{request.Header.Get("Content-Type"), request.Body})
			assert.Equal(t, []string{test.expectedMethod, test.expectedBody}, []string{delivery.getField("attempt_log.0.method"), delivery.getField("body")})
			verifier, err := standardwebhooks.NewWebhook(created.getField("secret"))
			require.NoError(t, err)
			require.NoError(t, verifier.Verify([]byte(request.Body), request.Header))

			path := "/receivers/" + created.getField("id")
			assert.Equal(t, "1", c.call("PATCH "+path, c.get(path).body).requireStatus(http.StatusOK).getField("version"), "what was read changes nothing")
		})
	}
}

func TestCustom_PresetsRenderExpectedBodies(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	servers := map[string]*testsupport.RecordingReceiver{}
	for _, preset := range contract.ListTemplatePresets() {
		servers[preset.Name] = newReceiverServer(t, http.StatusNoContent)
		c.addReceiver(servers[preset.Name].URL,
			fmt.Sprintf(`,"contract":"custom","method":%q,"content_type":%q,"template":%q`, preset.Method, preset.ContentType, preset.Template))
	}
	id := c.emitAndWait(`{"event":"content.published","occurred_at":"2026-01-02T03:04:05Z","data":{"url":"/a"}}`).getField("id")
	expectedBodies := map[string]string{
		"build_hook":      `{}`,
		"github_dispatch": `{"event_type":"content.published","client_payload":{"id":"` + id + `","site":"main","count":1,"data":{"url":"/a"}}}`,
		"cdn_purge":       `{"files":["/a"]}`,
		"cloudevents": `{"specversion":"1.0","id":"` + id + `","source":"/sites/main","type":"content.published",
			"time":"2026-01-02T03:04:05.000Z","datacontenttype":"application/json","data":{"url":"/a"}}`,
		"data": `{"url":"/a"}`,
	}
	for name, server := range servers {
		assert.JSONEq(t, expectedBodies[name], server.Bodies()[0], name)
	}
	assert.Equal(t, "application/cloudevents+json", servers["cloudevents"].Requests()[0].Header.Get("Content-Type"))
}

func TestCustom_RedirectCanBeSuccessAndIsNotFollowed(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	server := testsupport.NewRecordingReceiver(t, testsupport.RespondWithStatus(http.StatusFound, "Location", "/result"))
	c.addReceiver(server.URL, `,"contract":"custom","success_statuses":[200,302]`)
	assert.Equal(t, "delivered", c.emitAndGetDelivery(smallEvent).getField("state"))
	require.Len(t, server.Requests(), 1)
	assert.Regexp(t, `^\{"type":"content.published","timestamp":".+","data":\{"instance_id":"a1"\}\}$`, server.Bodies()[0], "the default body")
}

func TestCustom_ResendUsesCurrentTemplateAndHistoryKeepsEach(t *testing.T) {
	t.Parallel()
	c, server := startApp(t), newReceiverServer(t, http.StatusBadRequest)
	receiverPath := "/receivers/" + c.addReceiver(server.URL, `,"contract":"custom","template":"[1, {{event}}]"`)
	path := "/deliveries/" + c.emitAndGetDelivery(smallEvent).getField("id")
	server.SetHandler(testsupport.RespondWithStatus(http.StatusOK))
	for version := 1; version <= 2; version++ {
		c.call("PATCH "+receiverPath, fmt.Sprintf(`{"version":%d,"template":"[%d, {{event}}]"}`, version, version+1)).requireStatus(http.StatusOK)
		assert.Equal(t, server.Bodies()[0], c.get("/dead-letters").getField("items.0.payload"))
		assert.Equal(t, server.Bodies()[version-1], c.get(path).getField("body"))
		c.call("POST "+path+"/resend", "").requireStatus(http.StatusAccepted)
		c.waitForField(path, "state", "delivered")
	}
	c.call("DELETE "+receiverPath, "").requireStatus(http.StatusNoContent)

	expected := []string{`[1, "content.published"]`, `[2, "content.published"]`, `[3, "content.published"]`}
	assert.Equal(t, expected, server.Bodies())
	delivery := c.get(path)
	assert.Equal(t, expected, []string{delivery.getField("attempt_log.0.body"), delivery.getField("attempt_log.1.body"), delivery.getField("body")})
	assert.Empty(t, delivery.getField("attempt_log.2.body"))
}

func TestCustom_TemplateSecretIsSentButNeverShown(t *testing.T) {
	t.Parallel()
	const secret = "Zq8secretMarker"
	c := startApp(t)
	server := testsupport.NewRecordingReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.Copy(w, r.Body)
	})
	path := "/receivers/" + c.addReceiver(server.URL, `,"contract":"custom","content_type":"form","template":"key={{secrets.key}}","template_secrets":{"key":"`+secret+`"}`)
	c.call("PATCH "+path, `{"version":1,"template":"token={{secrets.key}}","template_secrets":{"key":"****"}}`).requireStatus(http.StatusOK)
	delivery := c.emitAndGetDelivery(smallEvent)
	assert.Equal(t, []string{"token=" + secret}, server.Bodies())
	assert.Equal(t, []string{"token=****", "token=****"}, []string{delivery.getField("body"), delivery.getField("attempt_log.0.excerpt")})
	for _, shown := range []string{path, "/dead-letters", "/audit"} {
		assert.NotContains(t, c.get(shown).body, secret, shown)
	}

	c.call("PATCH "+path, `{"version":2,"template_secrets":{}}`).requireProblem(http.StatusUnprocessableEntity, "template", "{{secrets.key}} at line 1, column 7")
	move := fmt.Sprintf(`{"version":2,"url":%q`, newReceiverServer(t, http.StatusOK).URL)
	for _, kept := range []string{`}`, `,"template_secrets":{"key":"****"}}`} {
		c.call("PATCH "+path, move+kept).requireProblem(http.StatusUnprocessableEntity, "template_secrets", "Enter it again")
	}
	c.call("PATCH "+path, move+`,"template_secrets":{"key":"`+secret+`"}}`).requireStatus(http.StatusOK)
}

func TestCustom_OversizedOutputFailsWithoutAttempt(t *testing.T) {
	t.Parallel()
	c, server := startApp(t), newReceiverServer(t, http.StatusOK)
	receiverID := c.addReceiver(server.URL, `,"contract":"custom","content_type":"text","template":"`+strings.Repeat("{{data}}", 200)+`"`)
	delivery := c.emitAndGetDelivery(`{"event":"a","data":{"text":"` + strings.Repeat("x", 1000) + `"}}`)
	assert.Equal(t, []string{"failed", "template_error", "0"}, []string{delivery.getField("state"), delivery.getField("cause"), delivery.getField("attempts")})
	assert.Contains(t, c.get("/dead-letters?cause=template_error").getField("items.0.last_error"), "output for this event is over the limit")
	assert.Empty(t, server.Requests())

	c.call("PATCH /receivers/"+receiverID, `{"version":1,"template":"{{event}}"}`).requireStatus(http.StatusOK)
	c.call("POST /deliveries/"+delivery.getField("id")+"/resend", "").requireStatus(http.StatusAccepted)
	assert.Equal(t, "a", server.WaitForRequests(1)[0].Body)
}

func TestListDeadLetters_LargeTemplateOutputEndsPageEarly(t *testing.T) {
	t.Parallel()
	c, server := startApp(t), newReceiverServer(t, http.StatusBadRequest)
	c.addReceiver(server.URL, `,"contract":"custom","content_type":"text","template":"{{data}}{{data}}{{data}}"`)
	for range 3 {
		c.emitAndWait(`{"event":"a","data":{"text":"` + strings.Repeat("x", 800_000) + `"}}`)
	}
	first := c.get("/dead-letters")
	assert.Equal(t, "2", first.getField("items.#"))
	assert.Equal(t, "1", c.get("/dead-letters?cursor="+first.getField("next")).getField("items.#"))
}

func TestCreateReceiver_RejectsInvalidCustomFields(t *testing.T) {
	t.Parallel()
	c, server := startApp(t), newReceiverServer(t, http.StatusOK)
	for _, test := range []struct{ fields, field, words string }{
		{`"template":"{\r\n  \"a\": {{title}}\r\n}"`, "template", "{{title}} at line 2, column 8 is unknown"},
		{`"template":"{\"a\": {{data.a}},\n}"`, "template", "line 1, column 17: a trailing comma"},
		{`"template":"{\"a\": \"{{data.a\"}"`, "template", "line 1, column 8 does not end"},
		{`"template":"{\"{{data.a}}\": 1}"`, "template", "in a field's name"},
		{`"template":"{{data.a | upper}}"`, "template", "no functions"},
		{`"template":"{{data}}` + strings.Repeat(" ", 40_000) + `"`, "template", "limit of 32768 bytes"},
		{`"content_type":"text","template":"\u0000"`, "template", "NUL"},
		{`"method":"CONNECT"`, "method", "POST, PUT, PATCH, DELETE"},
		{`"content_type":"text/xml"`, "content_type", "application/json"},
		{`"content_type":"text/plain; charset=shift_jis"`, "content_type", "UTF-8"},
		{`"success_statuses":[20]`, "success_statuses", "200 to 599"},
		{`"template_secrets":{"a b":"c"}`, "template_secrets", "name"},
		{`"template_secrets":{"key":"****"}`, "template_secrets", "needs a value"},
		{`"recipient":"42"`, "recipient", "does not use"},
	} {
		c.call("POST /receivers", fmt.Sprintf(`{"url":%q,"contract":"custom",%s}`, server.URL, test.fields)).
			requireProblem(http.StatusUnprocessableEntity, test.field, test.words)
	}
}
