package metrics_test

import (
	"encoding/json"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/modeltest"
	"postern/web/metrics"
)

var (
	// selectorPattern captures the enclosing rate function if there is one, the series name and the label matchers.
	selectorPattern = regexp.MustCompile(`(rate\()?(\w+)\{([^}]*)\}`)
	matcherPattern  = regexp.MustCompile(`(\w+)(?:=|!=|=~)("[^"]*")`)
	// labelUsePattern captures the label of an aggregation or of a legend.
	labelUsePattern = regexp.MustCompile(`(?:by \(|\{\{)(\w+)[)}]`)
	// syntaxPattern matches a query, without its selectors and labels, that names no other series.
	syntaxPattern = regexp.MustCompile(`^(sum|max|histogram_quantile|\[\$__rate_interval]|[\d.,/() ])*$`)
	// targetLabels are added by Prometheus.
	targetLabels = []string{"job", "instance"}
)

func TestDashboard_QueriesServedMetricsAndLabels(t *testing.T) {
	t.Parallel()
	store, _ := modeltest.New(t)
	scrape := sendGet(metrics.New(store, slog.New(slog.DiscardHandler)), "/metrics").Body.String()
	text, err := os.ReadFile("../../docs/deploy/grafana-dashboard.json")
	require.NoError(t, err)
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Query string }
		}
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	require.NoError(t, json.Unmarshal(text, &dashboard))

	var queriedNames []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			assert.Regexp(t, syntaxPattern, labelUsePattern.ReplaceAllString(selectorPattern.ReplaceAllString(target.Expr, ""), ""))
			assert.Equal(t, strings.Count(target.Expr, "("), strings.Count(target.Expr, ")"), target.Expr)
			for _, selector := range selectorPattern.FindAllStringSubmatch(target.Expr, -1) {
				hasRate, name, matchers := selector[1] != "", selector[2], selector[3]
				queriedNames = append(queriedNames, strings.TrimSuffix(name, "_bucket"))
				samples := strings.Join(regexp.MustCompile(`(?m)^`+name+`[{ ].*`).FindAllString(scrape, -1), "\n")
				require.NotEmpty(t, samples, "/metrics has no series %s", name)
				assert.Equal(t, !strings.Contains(scrape, "# TYPE "+name+" gauge"), hasRate, "rate applies to all but gauges: %s", target.Expr)
				for _, matcher := range matcherPattern.FindAllStringSubmatch(matchers, -1) {
					if !slices.Contains(targetLabels, matcher[1]) {
						assert.Contains(t, samples, matcher[1]+"="+matcher[2])
					}
				}
				for _, label := range labelUsePattern.FindAllStringSubmatch(target.Expr+target.LegendFormat, -1) {
					if !slices.Contains(targetLabels, label[1]) {
						assert.Regexp(t, `[{,]`+label[1]+`="`, samples)
					}
				}
			}
		}
	}
	for _, metric := range regexp.MustCompile(`# TYPE (postern_\w+)`).FindAllStringSubmatch(scrape, -1) {
		assert.Contains(t, queriedNames, metric[1], "no panel shows this metric")
	}
	jobQuery := regexp.MustCompile(`^label_values\((\w+), job\)$`).FindStringSubmatch(dashboard.Templating.List[1].Query)
	require.NotNil(t, jobQuery)
	assert.Contains(t, scrape, "\n"+jobQuery[1]+" ")
}
