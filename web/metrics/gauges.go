package metrics

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"postern/models/stores"
)

// queryTimeout is below Prometheus's default scrape timeout of ten seconds.
const queryTimeout = 5 * time.Second

var (
	databaseUp  = prometheus.NewDesc("postern_database_up", "Whether the database responded to this scrape.", nil, nil)
	backlog     = prometheus.NewDesc("postern_backlog", "Pending deliveries, due or not. An estimate past 100,000.", nil, nil)
	oldestDue   = prometheus.NewDesc("postern_oldest_due_seconds", "How long the oldest delivery that could be sent now has waited.", nil, nil)
	deadLetters = prometheus.NewDesc("postern_dead_letters_open", "Dead letters neither replayed nor cleared. An estimate past 100,000.", nil, nil)
)

// gaugeCollector queries the database on each scrape. If that fails, the gauges are absent, not zero.
type gaugeCollector struct {
	store *stores.Stores
	log   *slog.Logger
}

func (gaugeCollector) Describe(out chan<- *prometheus.Desc) {
	for _, gauge := range []*prometheus.Desc{databaseUp, backlog, oldestDue, deadLetters} {
		out <- gauge
	}
}

func (g gaugeCollector) Collect(out chan<- prometheus.Metric) {
	report := func(gauge *prometheus.Desc, value float64) {
		out <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value)
	}
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	values, err := g.store.Health.GetGauges(ctx)
	if err != nil {
		g.log.Warn("could not read the gauges", "error", err)
		report(databaseUp, 0)
		return
	}
	report(databaseUp, 1)
	report(backlog, float64(values.Backlog))
	report(oldestDue, values.OldestDueSeconds)
	report(deadLetters, float64(values.OpenDeadLetters))
}
