package main

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"postern/models/testsupport"
)

func newCollector(t *testing.T) *testsupport.RecordingReceiver {
	return testsupport.NewRecordingReceiver(t, testsupport.RespondWithStatus(http.StatusOK))
}

// decodeSpans returns the spans that collector has received, by their traceparent.
func decodeSpans(t *testing.T, collector *testsupport.RecordingReceiver) map[string]*tracepb.Span {
	spans := map[string]*tracepb.Span{}
	for _, request := range collector.Requests() {
		require.Equal(t, "/v1/traces", request.URI)
		var export collectorpb.ExportTraceServiceRequest
		require.NoError(t, proto.Unmarshal([]byte(request.Body), &export))
		for _, resource := range export.ResourceSpans {
			assert.Regexp(t, `key:\s*"service.name"\s+value:\s*\{string_value:\s*"postern"`, resource.Resource.String())
			for _, scope := range resource.ScopeSpans {
				for _, span := range scope.Spans {
					spans[formatSpanContext(span.TraceId, span.SpanId)] = span
				}
			}
		}
	}
	return spans
}

func formatSpanContext(traceID, spanID []byte) string {
	return fmt.Sprintf("00-%x-%x-01", traceID, spanID)
}

// describeAncestry returns the names of the span at traceparent and of its ancestors, then the parent that was not exported.
func describeAncestry(spans map[string]*tracepb.Span, traceparent string) (ancestry []string) {
	for span := spans[traceparent]; span != nil; span = spans[traceparent] {
		ancestry, traceparent = append(ancestry, span.Name), formatSpanContext(span.TraceId, span.ParentSpanId)
	}
	return append(ancestry, traceparent)
}

func TestTracing_ExportsSpansAtShutdown(t *testing.T) {
	t.Parallel()
	collector := newCollector(t)
	f := newTracingFixture(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_BSP_SCHEDULE_DELAY=3600000")
	f.target.SetHandler(func(w http.ResponseWriter, _ *http.Request) {
		if len(f.target.Requests()) == 1 {
			http.Error(w, privateMarker, http.StatusInternalServerError)
		}
	})
	f.emitTraced("single", formatTraceparent(1))
	failed, retried := f.waitForTraceparent(1), f.waitForTraceparent(2)
	f.emitInSQL("single", formatTraceparent(2))
	fromSQL := f.waitForTraceparent(3)
	f.emitTraced("single", "")
	assert.Empty(t, f.waitForTraceparent(4), "an event without a traceparent adds no header")
	startedTraceID := f.getDelivery(f.waitForDelivered(3)[0].ID).TraceID
	unsampled := strings.TrimSuffix(formatTraceparent(3), "01") + "00"
	f.emitTraced("single", unsampled)
	assert.Regexp(t, "^00-"+formatTraceID(3)+"-[0-9a-f]{16}-00$", f.waitForTraceparent(5))
	for number := 4; number <= 6; number++ {
		f.emitTraced("batched", formatTraceparent(number))
	}
	batched, polled := f.waitForTraceparent(6), f.pollTraceparent(formatTraceparent(7))
	require.Empty(t, collector.Requests())
	f.stop()

	spans := decodeSpans(t, collector)
	for traceparent, number := range map[string]int{failed: 1, retried: 1, batched: 4, polled: 7} {
		require.Equal(t, []string{"postern.attempt", "postern.accept", formatTraceparent(number)}, describeAncestry(spans, traceparent))
	}
	assert.Equal(t, []string{"postern.attempt", formatTraceparent(2)}, describeAncestry(spans, fromSQL))
	assert.Equal(t, tracepb.Status_STATUS_CODE_ERROR, spans[failed].Status.GetCode())
	assert.Equal(t, tracepb.Status_STATUS_CODE_UNSET, spans[retried].Status.GetCode())
	assert.Regexp(t, `"postern.attempt.number"\s+value:\s*\{int_value:\s*2\}.*"http.response.status_code"\s+value:\s*\{int_value:\s*200\}`, spans[retried].String())
	require.Len(t, spans[batched].Links, 3)
	for i, link := range spans[batched].Links {
		assert.Equal(t, []string{"postern.accept", formatTraceparent(4 + i)}, describeAncestry(spans, formatSpanContext(link.TraceId, link.SpanId)))
	}
	namesByTraceID := map[string][]string{}
	for _, span := range spans {
		traceID := hex.EncodeToString(span.TraceId)
		namesByTraceID[traceID] = append(namesByTraceID[traceID], span.Name)
	}
	assert.ElementsMatch(t, []string{"postern.accept", "postern.attempt"}, namesByTraceID[startedTraceID])
	assert.NotContains(t, namesByTraceID, formatTraceID(3))
	for _, secret := range []string{privateMarker, f.key} {
		assert.NotContains(t, strings.Join(collector.Bodies(), ""), secret)
	}
}

func TestTracing_ExportsNothingWhenDisabled(t *testing.T) {
	t.Parallel()
	for _, variable := range []string{"OTEL_SDK_DISABLED=true", "OTEL_TRACES_EXPORTER=none"} {
		collector := newCollector(t)
		f := newTracingFixture(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, variable)
		f.emitTraced("single", formatTraceparent(1))
		assert.Equal(t, formatTraceparent(1), f.waitForTraceparent(1))
		f.stop()
		assert.Empty(t, collector.Requests(), variable)
	}
}

func TestTracing_RejectsUnsupportedVariables(t *testing.T) {
	t.Parallel()
	collector := newCollector(t)
	sh := newExternalDatabaseShell(t).withEnv("OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL)
	for variable, expected := range map[string]string{
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc":                                         `OTEL_EXPORTER_OTLP_PROTOCOL is "grpc", but Postern exports only http/protobuf`,
		"OTEL_TRACES_EXPORTER=zipkin":                                              "set it to otlp or none",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + collector.Listener.Addr().String(): "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT must be an http or https URL",
	} {
		assert.Contains(t, sh.withEnv(variable).mustFail("serve", "--listen", "127.0.0.1:0"), expected)
	}
}
