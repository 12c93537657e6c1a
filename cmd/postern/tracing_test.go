package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/testsupport"
)

const (
	parentSpanID = "00f1e2d3c4b5a697"
	// privateMarker is in the data, the URL, a header and the response, and must be in no span.
	privateMarker = "private-marker-1234"
)

func formatTraceID(number int) string { return fmt.Sprintf("%032x", 0xabc000+number) }

func formatTraceparent(number int) string {
	return "00-" + formatTraceID(number) + "-" + parentSpanID + "-01"
}

type tracingFixture struct {
	*server
	sh     shell
	target *testsupport.RecordingReceiver
}

func newTracingFixture(t *testing.T, variables ...string) tracingFixture {
	sh, target := newExternalDatabaseShell(t).withEnv(variables...), testsupport.NewRecordingReceiver(t, testsupport.RespondWithStatus(http.StatusOK))
	s := sh.startServer("--allow-destination", target.Listener.Addr().String(), "--log-level", "debug", "--metrics-listen", "127.0.0.1:0")
	s.key = sh.mustRun("key", "create", "--scope", "manage")
	s.createReceiver(`"url": "%s/%s", "events": ["single"], "headers": {"X-Token": %[2]q}, "timeout_seconds": 60, "retry": {"base_seconds": 0.01}`, target.URL, privateMarker)
	s.createReceiver(`"url": %q, "events": ["batched"], "contract": "custom", "template": "{{events[*].data}}", "timeout_seconds": 60,
		"batch": {"quiet_seconds": 3600, "max_events": 3}`, target.URL)
	return tracingFixture{s, sh, target}
}

// postWithHeader returns the body of a successful response.
func (f tracingFixture) postWithHeader(path, body, name, value string) string {
	f.t.Helper()
	status, responseBody := f.sendRequest(http.MethodPost, f.url+"/api/v1/sites/main"+path, body, name, value)
	require.Less(f.t, status, 300, responseBody)
	return responseBody
}

func formatEvent(name string) string {
	return fmt.Sprintf(`{"event": %q, "data": {"text": %q}}`, name, privateMarker)
}

func (f tracingFixture) emitTraced(name, traceparent string) {
	f.postWithHeader("/events", formatEvent(name), "traceparent", traceparent)
}

func (f tracingFixture) emitInSQL(name, traceparent string) {
	_, err := f.sh.connectToDatabase().Exec(f.t.Context(), `SELECT postern.emit('main', $1, '{}', traceparent => $2)`, name, traceparent)
	require.NoError(f.t, err)
}

// waitForTraceparent returns the header of the request with that number, counted from 1.
func (f tracingFixture) waitForTraceparent(requestNumber int) string {
	return f.target.WaitForRequests(requestNumber)[requestNumber-1].Header.Get("traceparent")
}

// pollTraceparent emits an event for a new polling receiver, and returns the header that a poll gets.
func (f tracingFixture) pollTraceparent(traceparent string) string {
	receiver := f.createReceiver(`"transport": "poll", "events": ["polled"], "timeout_seconds": 60`)
	f.emitTraced("polled", traceparent)
	var page struct{ Items []models.PolledItem }
	body := f.postWithHeader("/receivers/"+receiver.ID+"/poll", `{}`, "Authorization", "Bearer "+receiver.PollToken)
	require.NoError(f.t, json.Unmarshal([]byte(body), &page))
	require.Len(f.t, page.Items, 1)
	return page.Items[0].Headers["traceparent"]
}

func TestTracing_ForwardsTraceparentWithoutExporter(t *testing.T) {
	t.Parallel()
	f := newTracingFixture(t)
	f.emitTraced("single", formatTraceparent(1))
	assert.Equal(t, formatTraceparent(1), f.waitForTraceparent(1))
	assert.Equal(t, formatTraceID(1), f.getDelivery(f.waitForDelivered(1)[0].ID).TraceID)
	f.waitForOutput(`level=DEBUG msg="attempt succeeded" site=main .* event=single status=200 .*trace_id=` + formatTraceID(1))

	// The receiver is loaded and idle now, so these are stored under a reservation.
	f.postWithHeader("/events/batch", `{"events": [`+formatEvent("single")+`,`+formatEvent("single")+`]}`, "traceparent", formatTraceparent(2))
	assert.Equal(t, formatTraceparent(2), f.waitForTraceparent(2))
	assert.Equal(t, formatTraceparent(2), f.waitForTraceparent(3))
	f.emitInSQL("single", formatTraceparent(3))
	assert.Equal(t, formatTraceparent(3), f.waitForTraceparent(4))

	f.emitTraced("single", strings.ToUpper(formatTraceparent(4)))
	assert.NotContains(t, f.target.WaitForRequests(5)[4].Header, "Traceparent")
	assert.Empty(t, f.getDelivery(f.waitForDelivered(5)[0].ID).TraceID)

	for _, traceparent := range []string{"", formatTraceparent(5), formatTraceparent(6)} {
		f.emitTraced("batched", traceparent)
	}
	assert.Equal(t, formatTraceparent(5), f.waitForTraceparent(6))
	assert.Equal(t, formatTraceparent(7), f.pollTraceparent(formatTraceparent(7)))
}

func TestMetrics_CountEachAcceptedEventOnOneReplica(t *testing.T) {
	t.Parallel()
	f := newTracingFixture(t)
	replicas := []*server{f.server, f.sh.startServer("--metrics-listen", "127.0.0.1:0")}
	sumAccepted := func() (total int) {
		for _, replica := range replicas {
			_, sample, _ := strings.Cut(replica.getBody(replica.waitForOutput(`Metrics are at (\S+)\n`)), "\npostern_events_accepted_total ")
			var count int
			_, err := fmt.Sscan(sample, &count)
			require.NoError(t, err)
			total += count
		}
		return total
	}
	f.emitEvent()
	conn := f.sh.connectToDatabase()
	_, err := conn.Exec(t.Context(), `SELECT postern.emit('main', 'a', '{}', idempotency_key => (n % 3)::text) FROM generate_series(1, 6) n`)
	require.NoError(t, err)
	testsupport.WaitUntil(t, "the aggregation", func() bool {
		var isAggregated bool
		require.NoError(t, conn.QueryRow(t.Context(), `SELECT NOT EXISTS (SELECT FROM postern.usage_increments)`).Scan(&isAggregated))
		return isAggregated && sumAccepted() >= 4
	})
	assert.Equal(t, 4, sumAccepted())
}
