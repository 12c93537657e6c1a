package views

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"postern/models"
	"postern/models/message"
	"postern/models/overview"
)

var overviewSection = section{"Overview", "pulse", "/overview", models.Viewer}

// chartSeries is one set of bars, or one line. getValue returns nil if nothing was measured.
type chartSeries struct {
	name     string
	getValue func(overview.Counts) *float64
}

type metricChart struct {
	metric      overview.Metric
	title, hint message.Text
	series      []chartSeries
}

func newCountSeries(getCount func(overview.Counts) *int64) []chartSeries {
	return []chartSeries{{getValue: func(c overview.Counts) *float64 {
		if count := getCount(c); count != nil {
			return new(float64(*count))
		}
		return nil
	}}}
}

var metricCharts = []metricChart{
	{overview.Events, "Events", "Accepted over HTTP or SQL.", newCountSeries(func(c overview.Counts) *int64 { return &c.Events })},
	{overview.Delivered, "Delivered", "Deliveries that succeeded.", newCountSeries(func(c overview.Counts) *int64 { return &c.Delivered })},
	{overview.FailedAttempts, "Failed attempts", "Including those that will be retried.", newCountSeries(func(c overview.Counts) *int64 { return &c.FailedAttempts })},
	{overview.Failed, "Failed deliveries", "Those that became dead letters.", newCountSeries(func(c overview.Counts) *int64 { return &c.Failed })},
	{overview.Backlog, "Peak backlog", "The most deliveries pending in one sample.", newCountSeries(func(c overview.Counts) *int64 { return c.Backlog })},
	{overview.Latency, "Latency", "How long an attempt took.", []chartSeries{
		{"p50", func(c overview.Counts) *float64 { return c.P50MS }},
		{"p95", func(c overview.Counts) *float64 { return c.P95MS }},
		{"p99", func(c overview.Counts) *float64 { return c.P99MS }},
	}},
}

// findMetricChart requires a valid metric.
func findMetricChart(metric overview.Metric) metricChart {
	return metricCharts[slices.IndexFunc(metricCharts, func(c metricChart) bool { return c.metric == metric })]
}

func (s chartSeries) listValues(buckets []overview.Bucket) (values []*float64) {
	for _, bucket := range buckets {
		values = append(values, s.getValue(bucket.Counts))
	}
	return values
}

// getMaxValue returns the largest value of any series.
func (c metricChart) getMaxValue(buckets ...overview.Bucket) (maxValue float64) {
	for _, series := range c.series {
		for _, value := range series.listValues(buckets) {
			if value != nil {
				maxValue = max(maxValue, *value)
			}
		}
	}
	return maxValue
}

func (c metricChart) formatValue(ctx context.Context, value *float64) string {
	switch {
	case value == nil:
		return "–"
	case c.metric == overview.Latency:
		return formatMilliseconds(*value)
	}
	return formatInteger(ctx, int64(*value))
}

func (c metricChart) formatScaleLabel(value float64) string {
	if c.metric == overview.Latency && value > 0 {
		return formatMilliseconds(value)
	}
	return formatCompact(value)
}

// formatCounts formats the value of every series: "1,204", or "p50 12 ms · p95 40 ms · p99 95 ms".
func (c metricChart) formatCounts(ctx context.Context, counts overview.Counts) string {
	var parts []string
	for _, series := range c.series {
		parts = append(parts, strings.TrimSpace(series.name+" "+c.formatValue(ctx, series.getValue(counts))))
	}
	return strings.Join(parts, " · ")
}

var periodLabels = map[overview.Period]message.Text{
	overview.LastHour: "Last hour", overview.LastDay: "Last 24 hours", overview.LastMonth: "Last 30 days",
}

func formatBucketStart(period overview.Period, start time.Time) string {
	if period == overview.LastMonth {
		return start.Format(time.DateOnly)
	}
	return start.Format("15:04")
}

// buildBucketPath leads to a site's rows, or from the installation's page to the sites of that bucket.
func buildBucketPath(ctx context.Context, metric overview.Metric, period overview.Period, start time.Time) string {
	if site := getLayoutData(ctx).Site; site.ID != 0 {
		return buildRowsPath(ctx, site.Slug, metric, period, start)
	}
	return toPath(ctx, "/overview/sites?"+url.Values{"metric": {string(metric)}, "period": {period.Name}, "since": {formatQueryTime(start)}}.Encode())
}

// buildRowsPath returns the path of a site's rows behind one bucket of a chart.
func buildRowsPath(ctx context.Context, slug string, metric overview.Metric, period overview.Period, start time.Time) string {
	query := url.Values{"since": {formatQueryTime(start)}, "until": {formatQueryTime(start.Add(period.BucketSize))}, "zone": {"UTC"}}
	switch metric {
	case overview.Events:
		if getLayoutData(ctx).Principal.Owner || eventLogSection.isVisible(ctx) {
			return toPath(ctx, SitePath(slug, eventLogSection.path+"?"+query.Encode()))
		}
	case overview.Failed:
		// Dead letters are filtered by the time of the failure, and the history by that of the event.
		return toPath(ctx, SitePath(slug, deadLettersSection.path+"?"+query.Encode()))
	case overview.Delivered:
		query.Set("state", string(models.Delivered))
	case overview.Backlog:
		query.Set("state", string(models.Pending))
		query.Del("since")
	}
	return buildHistoryPath(ctx, slug, query)
}

func buildHistoryPath(ctx context.Context, slug string, query url.Values) string {
	return toPath(ctx, SitePath(slug, "?"+query.Encode()+"#history-panel"))
}

func formatQueryTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04") }
