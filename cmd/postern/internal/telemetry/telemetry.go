// Package telemetry exports spans by OTLP. It is the only package that imports OpenTelemetry.
package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// flushTimeout bounds how long an unreachable collector delays shutdown.
const flushTimeout = 5 * time.Second

// Tracer implements ingest.Tracer and scheduler.Tracer.
type Tracer struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
	log      *slog.Logger
}

// NewTracer returns nil unless the OTEL_* variables enable the export.
func NewTracer(ctx context.Context, version string, log *slog.Logger) (*Tracer, error) {
	if isEnabled, err := checkVariables(); !isEnabled {
		return nil, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("could not export spans", "error", err) }))
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "postern"), attribute.String("service.version", version)),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("create the OTLP exporter: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	return &Tracer{provider: provider, tracer: provider.Tracer("postern"), log: log}, nil
}

// Close exports the buffered spans.
func (t *Tracer) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		t.log.Warn("could not export the last spans", "error", err)
	}
}

// checkVariables rejects the values that the SDK would replace by its defaults.
func checkVariables() (isEnabled bool, err error) {
	exporter := strings.ToLower(getVariable("OTEL_TRACES_EXPORTER"))
	endpointName, endpoint := getExporterVariable("ENDPOINT")
	if strings.EqualFold(getVariable("OTEL_SDK_DISABLED"), "true") || exporter == "none" || exporter == "" && endpoint == "" {
		return false, nil
	}
	if cmp.Or(exporter, "otlp") != "otlp" {
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER is %q: set it to otlp or none", exporter)
	}
	if name, protocol := getExporterVariable("PROTOCOL"); protocol != "" && !strings.EqualFold(protocol, "http/protobuf") {
		return false, fmt.Errorf("%s is %q, but Postern exports only http/protobuf: set that, and use the collector's HTTP port (usually 4318)", name, protocol)
	}
	// The error omits the endpoint, which may contain a credential.
	if parsed, err := url.Parse(endpoint); endpoint != "" && (err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https") {
		return false, fmt.Errorf("%s must be an http or https URL, such as http://localhost:4318", endpointName)
	}
	return true, nil
}

// getExporterVariable returns the OTLP variable for traces if it is set, and otherwise the one for all signals.
func getExporterVariable(suffix string) (name, value string) {
	if name = "OTEL_EXPORTER_OTLP_TRACES_" + suffix; getVariable(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return name, getVariable(name)
}

func getVariable(name string) string { return strings.TrimSpace(os.Getenv(name)) }
