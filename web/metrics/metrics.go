// Package metrics exports Prometheus metrics. No label names a site, a receiver or an event, so the number of series is
// fixed.
package metrics

import (
	"log/slog"
	"net/http"
	"net/http/pprof"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"postern/models"
	"postern/models/queue"
	"postern/models/stores"
)

// Metrics are one process's counters, and the database's gauges.
type Metrics struct {
	registry *prometheus.Registry
	attempts map[models.State]prometheus.Counter
	failures prometheus.Counter
	duration prometheus.Histogram
	latency  prometheus.Histogram
}

// New registers the metrics.
func New(store *stores.Stores, log *slog.Logger) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(gaugeCollector{store, log}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	factory.NewCounterFunc(prometheus.CounterOpts{
		Name: "postern_events_accepted_total", Help: "Events that this process stored, and those from postern.emit that it aggregated.",
	}, func() float64 { return float64(store.Ingest.CountAccepted() + store.Usage.CountSQLEmits()) })
	attempts := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "postern_attempts_total", Help: "Attempts, by outcome.",
	}, []string{"outcome"})

	return &Metrics{
		registry: registry,
		attempts: map[models.State]prometheus.Counter{
			models.Delivered: attempts.WithLabelValues("delivered"),
			models.Pending:   attempts.WithLabelValues("retried"),
			models.Failed:    attempts.WithLabelValues("failed"),
		},
		failures: factory.NewCounter(prometheus.CounterOpts{
			Name: "postern_deliveries_failed_total", Help: "Deliveries that became dead letters, with or without an attempt.",
		}),
		duration: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "postern_attempt_duration_seconds", Help: "How long receivers took to respond.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60},
		}),
		latency: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "postern_delivery_latency_seconds", Help: "From accepting an event to a receiver's acknowledgement, retries included.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, 1, 5, 30, 300, 3600, 86400},
		}),
	}
}

// Observe counts a recorded outcome.
func (m *Metrics) Observe(o queue.Outcome) {
	if o.State == models.Failed {
		m.failures.Inc()
	}
	if o.StartedAt.IsZero() {
		return
	}
	m.attempts[o.State].Inc()
	m.duration.Observe(o.Duration.Seconds())
	if o.State == models.Delivered {
		m.latency.Observe(max(0, models.ToDatabaseTime(o.StartedAt).Add(o.Duration).Sub(o.ID.AcceptedAt()).Seconds()))
	}
}

// Handler serves /metrics and, if enablePprof is set, /debug/pprof/.
func (m *Metrics) Handler(enablePprof bool) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	if enablePprof {
		// pprof.Cmdline is left out: a command line may hold secrets.
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	return mux
}
