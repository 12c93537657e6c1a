package api_test

import (
	"net/http"
	"strings"
	"testing"

	"postern/models/testsupport"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListDeliveries_FiltersAndPaginates(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	good := c.addReceiver(newReceiverServer(t, http.StatusOK).URL, "")
	c.addReceiver(newReceiverServer(t, http.StatusBadRequest).URL, `,"events":["content.*"]`)
	first := c.emitAndWait(smallEvent).getField("id")
	last := c.emitAndWait(`{"event":"media.created","data":{"entry":{"title":"ไทย"}}}`).getField("id")
	lastAccepted := c.get("/deliveries").getField("items.0.accepted_at")

	for query, count := range map[string]string{
		"":                                       "3",
		"receiver_id=" + good:                    "2",
		"event_id=" + first:                      "2",
		"event=media.created":                    "1",
		"state=Failed":                           "1",
		"since=" + lastAccepted:                  "1",
		"until=" + lastAccepted:                  "2",
		"since=2020-01-01T07:00:00+07:00":        "3",
		"until=2020-01-01":                       "0",
		"data_field=instance_id&data_value=a1":   "2",
		"data_field=entry.id&data_value=a1":      "0",
		"data_value=%E0%B9%84%E0%B8%97%E0%B8%A2": "1",
	} {
		assert.Equal(t, count, c.get("/deliveries?"+query).getField("items.#"), query)
	}
	page := c.get("/deliveries?limit=1")
	assert.Equal(t, last, page.getField("items.0.event_id"))
	rest := c.get("/deliveries?limit=2&cursor=" + page.getField("next"))
	assert.Equal(t, []string{first, first, "null"}, []string{rest.getField("items.0.event_id"), rest.getField("items.1.event_id"), rest.getField("next")})
}

func TestDelivery_CancelThenResend(t *testing.T) {
	t.Parallel()
	c, server := startApp(t), newReceiverServer(t, http.StatusOK)
	receiver := "/receivers/" + c.addReceiver(server.URL, `,"paused":true`)
	c.call("POST /events", smallEvent).requireStatus(202)
	delivery := "/deliveries/" + c.get("/deliveries").getField("items.0.id")

	assert.Equal(t, "cancelled", c.call("POST "+delivery+"/cancel", "").requireStatus(200).getField("cause"))
	c.call("POST "+delivery+"/cancel", "").requireProblem(409, "", "pending")
	c.call("PATCH "+receiver, `{"version":1,"paused":false}`).requireStatus(200)
	c.call("POST "+delivery+"/resend", "").requireStatus(202)
	c.waitForField(delivery, "state", "delivered")
	detail := c.get(delivery)
	assert.Equal(t, []string{detail.getField("body")}, server.Bodies())
	assert.Equal(t, "200", detail.getField("attempt_log.0.status"))

	c.call("PATCH "+receiver, `{"version":2,"url":"`+server.URL+`/moved"}`).requireStatus(200)
	c.call("POST "+delivery+"/resend", "").requireProblem(409, "", "URL has changed")
}

// startWithDeadLetters has one dead letter for each of the events a, b and c, and a receiver that now works.
func startWithDeadLetters(t *testing.T) (c client, server *testsupport.RecordingReceiver, receiverID string) {
	c, server = startApp(t), newReceiverServer(t, http.StatusBadRequest)
	receiverID = c.addReceiver(server.URL, "")
	for _, name := range []string{"a", "b", "c"} {
		c.emitAndWait(`{"event":"` + name + `","data":{"title":"ไทย"}}`)
	}
	server.SetHandler(testsupport.RespondWithStatus(http.StatusOK))
	return c, server, receiverID
}

func TestDeadLetters_ListAndExport(t *testing.T) {
	t.Parallel()
	c, server, receiverID := startWithDeadLetters(t)
	for query, count := range map[string]string{
		"receiver_id=" + receiverID: "3", "event=b": "1", "cause=refused": "3", "cause=blocked": "0", "replayed=true": "0", "until=2020-01-01": "0",
	} {
		assert.Equal(t, count, c.get("/dead-letters?"+query).getField("items.#"), query)
	}
	letter := c.get("/dead-letters/" + c.get("/dead-letters").getField("items.0.id"))
	assert.Equal(t, []string{server.Bodies()[2], "400", "1"}, []string{letter.getField("payload"), letter.getField("last_status"), letter.getField("attempts")})
	assert.JSONEq(t, letter.body, c.get("/dead-letters/export?event=c").body)
	assert.Equal(t, 3, strings.Count(c.get("/dead-letters/export?format=CSV").body, "ไทย"))
}

func TestDeadLetters_Replay(t *testing.T) {
	t.Parallel()
	c, server, _ := startWithDeadLetters(t)
	letters := c.get("/dead-letters")

	c.call("POST /dead-letters/"+letters.getField("items.0.id")+"/replay", "").requireStatus(202)
	assert.Equal(t, "1", c.call("POST /dead-letters/replay", `{"ids":["`+letters.getField("items.1.id")+`"]}`).requireStatus(202).getField("replayed"))
	rest := c.call("POST /dead-letters/replay", `{"cause":"refused"}`).requireStatus(202)
	assert.Equal(t, "1", rest.getField("replayed"))
	c.waitForField("/recoveries/"+rest.getField("recoveries.0.id"), "done", "1")
	c.waitForField("/deliveries?state=delivered", "items.#", "3")
	assert.ElementsMatch(t, server.Bodies()[:3], server.Bodies()[3:])
	assert.Equal(t, "3", c.get("/dead-letters?replayed=true").getField("items.#"))
}

func TestDeadLetters_BulkActionsRequireSelection(t *testing.T) {
	t.Parallel()
	c, server, _ := startWithDeadLetters(t)
	for _, action := range []string{"replay", "mark-replayed", "clear"} {
		route := "POST /dead-letters/" + action
		for _, vague := range []string{"", "{}", `{"all":false}`, `{"ids":null}`, `{"event":" ","cause":"","since":""}`} {
			c.call(route, vague).requireProblem(422, "all", `"all": true`)
		}
		c.call(route, `{"receiver_id":"`+strings.Repeat("0", 32)+`"}`).requireProblem(422, "receiver_id", "an id")
		c.call(route+"?event=a", `{"all":true}`).requireProblem(422, "event", "query or the body")
	}
	assert.Equal(t, "0", c.call("POST /dead-letters/clear", `{"ids":[]}`).requireStatus(200).getField("cleared"))

	assert.Equal(t, "1", c.call("POST /dead-letters/mark-replayed", `{"event":"a"}`).requireStatus(200).getField("marked"))
	for _, selection := range []string{`{"event":"a"}`, `{"replayed":true}`} {
		assert.Equal(t, "0", c.call("POST /dead-letters/mark-replayed", selection).requireStatus(200).getField("marked"), "already marked")
	}
	assert.Equal(t, "1", c.call("POST /dead-letters/clear", `{"replayed":true}`).requireStatus(200).getField("cleared"))
	assert.Equal(t, "2", c.call("POST /dead-letters/clear", `{"all":true}`).requireStatus(200).getField("cleared"))
	assert.Equal(t, "3", c.get("/deliveries?state=failed").getField("items.#"), "the history stays")
	assert.Len(t, server.Bodies(), 3)
}

func TestRecoveries_IncludeOptions(t *testing.T) {
	t.Parallel()
	c, _, failingID := startWithDeadLetters(t)
	for _, table := range []string{"dead_letters", "finished_deliveries"} {
		require.NoError(t, c.store.DB.WithContext(t.Context()).Exec(`UPDATE postern.`+table+` SET cause = 'cancelled'`).Error)
	}
	resend := `{"kind":"resend","receiver_id":"` + failingID + `"}`
	count := c.call("POST /recoveries/count", resend).requireStatus(200)
	assert.Equal(t, []string{"0", "3"}, []string{count.getField("total"), count.getField("cancelled")})
	assert.Equal(t, "3", c.call("POST /recoveries/count", withField(resend, `"include_cancelled":true`)).requireStatus(200).getField("total"))
	c.call("POST /recoveries", withField(resend, `"include_delivered":true`)).requireProblem(422, "include_delivered", "only to a backfill")
	replay := c.call("POST /dead-letters/replay", `{"all":true}`).requireStatus(202)
	assert.Equal(t, []string{"0", "3"}, []string{replay.getField("replayed"), replay.getField("cancelled")})
	assert.Equal(t, "3", c.call("POST /dead-letters/replay", `{"all":true,"include_cancelled":true}`).requireStatus(202).getField("replayed"))

	server := newReceiverServer(t, http.StatusOK)
	movedID := c.addReceiver(server.URL, "")
	backfill := `{"kind":"backfill","receiver_id":"` + movedID + `"}`
	c.call("POST /recoveries", backfill).requireStatus(202)
	c.waitForField("/deliveries?state=delivered&receiver_id="+movedID, "items.#", "3")
	c.call("PATCH /receivers/"+movedID, `{"version":1,"url":"`+server.URL+`/moved"}`).requireStatus(200)
	count = c.call("POST /recoveries/count", backfill).requireStatus(200)
	assert.Equal(t, []string{"0", "3"}, []string{count.getField("total"), count.getField("delivered")})
	assert.Equal(t, "3", c.call("POST /recoveries", withField(backfill, `"include_delivered":true`)).requireStatus(202).getField("total"))
	c.waitForField("/deliveries?state=delivered&receiver_id="+movedID, "items.#", "6")
}

func TestRecoveries_CountStartAndFinish(t *testing.T) {
	t.Parallel()
	c, failing, failingID := startWithDeadLetters(t)
	fresh := newReceiverServer(t, http.StatusOK)
	for _, test := range []struct{ kind, receiverID, url string }{
		{"resend", failingID, failing.URL},
		{"backfill", c.addReceiver(fresh.URL, ""), fresh.URL},
	} {
		input := `{"kind":"` + test.kind + `","receiver_id":"` + test.receiverID + `"}`
		count := c.call("POST /recoveries/count", input).requireStatus(200)
		assert.Equal(t, []string{"3", test.url}, []string{count.getField("total"), count.getField("url")})
		assert.Equal(t, "0", c.call("POST /recoveries/count", withField(input, `"until":"2020-01-01"`)).requireStatus(200).getField("total"))
		c.call("POST /recoveries", withField(input, `"url":"https://example.com/"`)).requireProblem(409, "url", "confirmed")

		recovery := "/recoveries/" + c.call("POST /recoveries", withField(input, `"url":"`+test.url+`"`)).requireStatus(202).getField("id")
		c.waitForField(recovery, "state", "done")
		c.waitForField("/deliveries?state=delivered&receiver_id="+test.receiverID, "items.#", "3")
		assert.Equal(t, "1", c.get("/recoveries?receiver_id="+test.receiverID).getField("items.#"))
		c.call("POST "+recovery+"/cancel", "").requireProblem(409, "", "already done")
	}
}
