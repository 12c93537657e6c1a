package api_test

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"postern/models"
)

func buildBatch(count int, event string) string {
	return `{"events":[` + strings.TrimSuffix(strings.Repeat(event+",", count), ",") + `]}`
}

// buildEvent returns an event whose data has exactly size bytes.
func buildEvent(size int) string {
	return `{"event":"a","data":{"a":"` + strings.Repeat("x", size-len(`{"a":""}`)) + `"}}`
}

func TestEmit_PreservesDataBytes(t *testing.T) {
	t.Parallel()
	c, receiver := startApp(t), newReceiverServer(t, http.StatusOK)
	c.addReceiver(receiver.URL, "")
	for _, data := range []string{
		`{"n":9007199254740993,"x":1.10,"e":1e400}`,
		`{"z":1,  "a":"<b>&/ ไทย Việt"}`,
		`{"a":1,"a":2,"half":"\ud800","nul":"\u0000","escaped":"\u0e44\/"}`,
		"{\r\n\t\"site\": \"other\"\r\n}",
	} {
		event := `{"data": ` + data + ` ,"event":"a"}`
		for _, id := range []string{c.emitAndWait(event).getField("id"), c.call("POST /events/batch?wait=30", buildBatch(1, event)).requireStatus(202).getField("events.0.id")} {
			assert.Equal(t, data, c.get("/events/"+id).getField("data"))
		}
		bodies := receiver.Bodies()
		for _, body := range bodies[len(bodies)-2:] {
			assert.True(t, strings.HasSuffix(body, `"data":`+data+`}`), body)
		}
	}
}

func TestEmit_NormalizesInput(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	for _, sender := range []client{c, c.withHeader("Content-Type", "application/x-www-form-urlencoded")} {
		body := "\ufeff{\r\n\"event\": \" a.b \", \"site\": \" main \", \"tenant_id\": \"main\", \"job_id\": \"งาน\",\r\n" +
			"\"occurred_at\": \"2027-01-04 16:30:00+07\", \"data\": {}}\r\n"
		event := c.get("/events/" + sender.call("POST /events", body).requireStatus(202).getField("id"))
		assert.Equal(t, []string{"a.b", "งาน", "2027-01-04T09:30:00Z"}, []string{event.getField("event"), event.getField("job_id"), event.getField("occurred_at")})
	}
	c.call("POST /events", `{"event":"a","data":{},"occurred_at":null,"job_id":null}`).requireStatus(202)
}

func TestEmit_InvalidInputNamesCause(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	c.addReceiver(newReceiverServer(t, http.StatusOK).URL, "")
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		encoded, err := unicode.UTF16(order, mark).NewEncoder().String(smallEvent)
		require.NoError(t, err)
		return encoded
	}
	second := func(event string) string { return `{"events":[` + smallEvent + `,` + event + `]}` }
	for _, test := range []struct {
		path, body   string
		status       int
		field, words string
	}{
		{"", utf16(unicode.LittleEndian, unicode.UseBOM), 400, "", "UTF-16"},
		{"", utf16(unicode.BigEndian, unicode.IgnoreBOM), 400, "", "UTF-16"},
		{"", "{\"event\":\"caf\xe9\",\"data\":{}}", 400, "", "UTF-8"},
		{"", "{\"event\":\"a\",\"data\":{\"a\":\"caf\xe9\"}}", 422, "data", "UTF-8"},
		{"", "[]", 400, "", "object"},
		{"", "", 400, "", "The body is empty"},
		{"/batch", "", 400, "", "The body is empty"},
		{"", "// note\n" + smallEvent, 400, "", "line 1, column 1: comments are not allowed"},
		{"", "{\"event\": \"a\",\n\"data\": {\"n\": 1,}}", 400, "data", "line 2, column 16: a trailing comma"},
		{"", smallEvent + smallEvent, 400, "", "not valid JSON"},
		{"", "{\"event\":\"a\",\n\"data\":{\"a\":01}}", 400, "data", "line 2"},
		{"", `{"event":"a"}`, 422, "data", "object"},
		{"", `{"event":"a","data":null}`, 422, "data", "object"},
		{"", `{"event":"a","data":"{}"}`, 422, "data", "object"},
		{"", `{"event":7,"data":{}}`, 422, "event", "a string"},
		{"", `{"event":"` + strings.Repeat("a", 129) + `","data":{}}`, 422, "event", "128"},
		{"", `{"event":"a","data":{},"job_id":"\u0000"}`, 422, "job_id", "NUL"},
		{"", `{"event":"a","data":{},"occurred_at":"2027-01-04 09:30"}`, 422, "occurred_at", "time zone"},
		{"", `{"event":"a","data":{},"site":"other","site":"main"}`, 422, "site", "twice"},
		{"", `{"event":"a","data":{},"site_id":2}`, 422, "site_id", "a string"},
		{"?wait=31", smallEvent, 422, "wait", "30"},
		{"?wait=soon", smallEvent, 422, "wait", "a number"},
		{"?wait=NaN", smallEvent, 422, "wait", "a number"},
		{"/batch", `{"events":[]}`, 422, "events", "at least one"},
		{"/batch", `{"events":{}}`, 422, "events", "a list"},
		{"/batch", `{"events":[` + smallEvent, 400, "events", "not valid JSON"},
		{"/batch", second(`7`), 422, "events[1]", "an object"},
		{"/batch", second(`{"event":"a b","data":{}}`), 422, "events[1].event", "letters"},
		{"/batch", second(`{"event":"a","dta":{}}`), 422, "events[1].dta", "dta"},
		{"/batch", second(`{"event":"a","data":{},"tenant_id":"other"}`), 403, "events[1].tenant_id", "another site"},
		{"/batch", second(`{"event":"a","data":{},"occurred_at":"today"}`), 422, "events[1].occurred_at", "year first"},
	} {
		t.Run(test.field+" "+test.words, func(t *testing.T) {
			c.withTest(t).call("POST /events"+test.path, test.body).requireProblem(test.status, test.field, test.words)
		})
	}
	c.withHeader("Content-Encoding", "gzip").call("POST /events", smallEvent).requireProblem(415, "", "uncompressed")
	assert.Equal(t, "0", c.get("/deliveries").getField("items.#"))
}

func TestBodyLimits_ApplyWithAndWithoutContentLength(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	for name, reader := range map[string]func(string) io.Reader{
		"sized":   func(body string) io.Reader { return strings.NewReader(body) },
		"chunked": func(body string) io.Reader { return io.MultiReader(strings.NewReader(body)) },
	} {
		t.Run(name, func(t *testing.T) {
			c := c.withTest(t)
			for _, size := range []int{100, 20_000, models.MaxDataBytes} {
				c.send("POST /events", reader(buildEvent(size))).requireStatus(202)
			}
			c.send("POST /events", reader(buildEvent(models.MaxDataBytes+1))).requireProblem(413, "data", "1 MiB")
			c.send("POST /events", reader(buildEvent(models.MaxDataBytes+100_000))).requireProblem(413, "data", "1 MiB")
			c.send("POST /events/batch", reader(buildBatch(1, buildEvent(models.MaxDataBytes+1)))).requireProblem(413, "events[0].data", "1 MiB")
			assert.Equal(t, "1000", c.send("POST /events/batch", reader(buildBatch(1000, buildEvent(1200)))).requireStatus(202).getField("events.#"))
			c.send("POST /events/batch", reader(buildBatch(1001, "{}"))).requireProblem(413, "events", "1,000")
			c.send("POST /events/batch", reader(buildBatch(17, buildEvent(1_000_000)))).requireProblem(413, "events", "16 MiB")
			c.send("POST /receivers", reader(strings.Repeat(" ", 300_000))).requireProblem(413, "", "256 KiB")
		})
	}
}

func TestEmit_ConcurrentIdempotencyKeyStoresOnce(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	c.addReceiver(newReceiverServer(t, http.StatusOK).URL, "")
	for path, body := range map[string]string{"/events": smallEvent, "/events/batch": buildBatch(2, smallEvent)} {
		keyed := c.withHeader("Idempotency-Key", "key for "+path)
		responses := make([]apiResponse, 8)
		var all sync.WaitGroup
		for i := range responses {
			all.Go(func() { responses[i] = keyed.call("POST "+path, body) })
		}
		all.Wait()
		statuses := map[int]int{}
		for _, r := range responses {
			statuses[r.status]++
			assert.Equal(t, responses[0].body, r.body)
		}
		assert.Equal(t, map[int]int{202: 1, 200: 7}, statuses)
		keyed.call("POST "+path, strings.Replace(body, "a1", "a2", 1)).requireProblem(409, "Idempotency-Key", "other content")
	}
	assert.Equal(t, "3", c.get("/deliveries").getField("items.#"))
}

func TestEmit_WaitReturnsDeliveredCount(t *testing.T) {
	t.Parallel()
	c := startApp(t)
	assert.Equal(t, "0", c.emitAndWait(smallEvent).getField("delivered"))
	c.addReceiver(newReceiverServer(t, http.StatusOK).URL, "")
	c.addReceiver(newReceiverServer(t, http.StatusBadRequest).URL, "")
	assert.Empty(t, c.call("POST /events", smallEvent).requireStatus(202).getField("delivered"))

	finished := c.emitAndWait(smallEvent)
	assert.Equal(t, []string{"2", "1"}, []string{finished.getField("deliveries"), finished.getField("delivered")})
	assert.Equal(t, "2", c.get("/events/"+finished.getField("id")).getField("deliveries.#"))
	assert.Equal(t, "1", c.call("POST /events/batch?wait=30", buildBatch(2, smallEvent)).requireStatus(202).getField("events.1.delivered"))

	c.addReceiver(newReceiverServer(t, http.StatusOK).URL, `,"paused":true`)
	assert.Contains(t, []string{"0", "1"}, c.call("POST /events?wait=0.05", smallEvent).requireStatus(202).getField("delivered"), "the wait times out")
}
