package api_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/web/webtest"
)

// buildNestedData returns an object of that depth. Its brackets in a string and its duplicate name must not change the count.
func buildNestedData(depth int) string {
	return `{"text":"]]}\"[[[\\","a":` + strings.Repeat("[", depth-1) + `"needle"` + strings.Repeat("]", depth-1) + `,"a":1}`
}

func TestEmit_HTTPAndSQLHaveTheSameDepthLimit(t *testing.T) {
	t.Parallel()
	const message = "data is nested deeper than the limit of 1,000 levels"
	c := startApp(t)
	for data, isAccepted := range map[string]bool{
		buildNestedData(models.MaxDataDepth):             true,
		`{"a":"` + strings.Repeat("[", 5000) + `"}`:      true,
		`{"a":[` + strings.Repeat("[{}],", 2000) + `0]}`: true,
		buildNestedData(models.MaxDataDepth + 1):         false,
		buildNestedData(14_000):                          false,
		buildNestedData(400_000):                         false,
	} {
		event := `{"event":"a","data":` + data + `}`
		single, batch := c.call("POST /events", event), c.call("POST /events/batch", `{"events":[{"event":"a","data":{}},`+event+`]}`)
		_, err := c.store.DB.Pool.Exec(t.Context(), `SELECT postern.emit('main', 'a', $1)`, data)
		if isAccepted {
			single.requireStatus(202)
			batch.requireStatus(202)
			assert.NoError(t, err)
		} else {
			single.requireProblem(422, "data", message)
			batch.requireProblem(422, "events[1].data", message)
			assert.ErrorContains(t, err, message)
		}
	}
}

func TestStoredDeepEvent_BreaksNoRead(t *testing.T) {
	t.Parallel()
	for _, depth := range []int{models.MaxDataDepth, 9000, 14_000, 100_000} {
		app := webtest.New(t)
		app.RunScheduler()
		c, viewer := newClient(t, app), app.SignInAs(models.Admin)
		c.addReceiver(newReceiverServer(t, 400).URL, `,"retry":{"attempts":1}`)
		event := c.emitAndWait(`{"event":"a","data":{}}`).getField("id")
		data := `{"a":` + strings.Repeat("[", depth-1) + `"needle"` + strings.Repeat("]", depth-1) + `}`
		_, err := c.store.DB.Pool.Exec(t.Context(), `UPDATE postern.events SET data = $1`, data)
		require.NoError(t, err)

		found := c.get("/deliveries?data_value=needle")
		assert.Equal(t, event, found.getField("items.0.event_id"), depth)
		assert.Equal(t, event, c.call("POST /filters/try", `{"filter":"$.a.b == 1"}`).requireStatus(200).getField("items.0.event_id"))
		filtered := c.addReceiver("https://receiver.example", `,"paused":true,"filter":"$.a.b == 1"`)
		delivery := found.getField("items.0.id")
		c.call("POST /recoveries", `{"kind":"backfill","receiver_id":"`+filtered+`"}`).requireStatus(202)
		for _, path := range []string{"/deliveries/" + delivery, "/dead-letters", "/dead-letters/export"} {
			c.get(path)
		}
		for _, page := range []string{"/delivery?delivery=" + delivery, "/dead-letters", "/events", "/history?data_value=needle"} {
			assert.Equal(t, 200, viewer.WithHTMX().Get(app.Path(page)).Status, page)
		}
	}
}
