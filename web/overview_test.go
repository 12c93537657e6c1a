package web_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/overview"
	"postern/models/testsupport"
	"postern/web/browsertest"
	"postern/web/webtest"
)

func TestOverviewPage_LeadsFromChartsToRows(t *testing.T) {
	t.Parallel()
	browser, f := browsertest.New(t), newRecoveryFixture(t)
	f.createDeadLetters("content.published", 2)
	f.acceptRequests()
	f.emitEvents("content.updated", 3)
	require.NoError(t, f.Store.Overview.RecordHeartbeat(t.Context(), overview.Replica{ID: models.NewID(), Hostname: "web-1", Role: "web", Version: "v9.9.9"}))
	testsupport.WaitUntil(t, "the traffic to be aggregated", func() bool {
		require.NoError(t, f.Store.Overview.AggregateTraffic(t.Context()))
		traffic, err := f.Store.Overview.GetSiteTraffic(t.Context(), f.Site, overview.LastHour)
		return err == nil && traffic.Total.Attempts == 5 && traffic.Total.Delivered == 3
	})

	page := browser.Open(f.SignInOwner(), "/overview")
	page.ClickLabel("Last 30 days")
	page.WaitUntil(`document.querySelectorAll("#buckets tbody tr").length === 30`)
	for selector, expected := range map[string]string{
		"#chart-events strong": `^5$`, "#chart-delivered strong": `^3$`, "#chart-failed strong": `^2$`, "#chart-latency .chart-totals": `(?s)p50\s+\d.*p99\s+\d`,
		"#busiest-sites": `5 events · 5 attempts · 2 failed`, "#slowest-receivers": `<b>Search</b> index`, "#replicas": `web-1\s.*\sweb\s+v9.9.9`,
	} {
		assert.Regexp(t, expected, page.GetText(selector), selector)
	}
	page.CheckRendering("overview")
	page.Click("#chart-delivered rect")
	page.Click("#bucket-sites a")
	page.WaitUntil(`document.querySelector("#deliveries")?.innerText.includes("content.updated")`)
	assert.NotContains(t, page.GetText("#deliveries"), "content.published")

	page = browser.Open(f.SignInAs(models.Viewer), f.Path("/overview?period=30d"))
	assert.NotRegexp(t, `web-1|Busiest sites`, page.GetText("main"))
	assert.False(t, browsertest.Eval[bool](page, `!!document.querySelector("main [href*=event-log]")`), "the event log is closed to guests")
	page.Click("#chart-failed rect")
	page.WaitForText("2 dead letters")
}

func TestOverviewAndTrouble_PagePast25Sites(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	conn, err := pgx.Connect(t.Context(), app.DatabaseURL)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), `
		WITH sites AS (INSERT INTO postern.sites (slug) SELECT 'shop-' || n FROM generate_series(10, 39) n RETURNING id, slug),
		     traffic AS (INSERT INTO postern.traffic_increments (site_id, events) SELECT id, 100 - right(slug, 2)::int FROM sites)
		INSERT INTO postern.dead_letters (site_id, delivery_id, event_id, receiver_id, failed_at, attempts, event, cause, last_error)
		SELECT id, gen_random_uuid(), gen_random_uuid(), gen_random_uuid(), now(), 1, 'e', 'refused', '' FROM sites`)
	require.NoError(t, err)
	var since string
	require.NoError(t, conn.QueryRow(t.Context(), `SELECT to_char(max(recorded_at) AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI') FROM postern.traffic_increments`).Scan(&since))
	require.NoError(t, app.Store.Overview.AggregateTraffic(t.Context()))

	owner := app.SignInOwner()
	sitesPath := "/overview/sites?period=24h&since=" + since + "&metric="
	for firstPath, secondPath := range map[string]string{"/trouble": "/trouble?list=dead_letters&offset=25", sitesPath + "events": sitesPath + "events&offset=25"} {
		first, second := owner.Get(firstPath).Body, owner.Get(secondPath).Body
		assert.Equal(t, []int{25, 5}, []int{strings.Count(first, ">shop-"), strings.Count(second, ">shop-")}, firstPath)
		assert.Regexp(t, `(?s)>shop-10<.*>shop-34<.*offset=25[^>]*rel="next"`, first)
		assert.Regexp(t, `(?s)>shop-35<.*offset=0[^>]*rel="prev"`, second)
		assert.NotContains(t, second, `rel="next"`)
	}
	assert.Equal(t, "/trouble", owner.Get("/trouble?list=dead_letters&offset=50").Header.Get("Location"))
	assert.Contains(t, owner.Get(sitesPath+"latency").Body, "No sites in this period")
	for _, path := range []string{"/trouble?offset=x", "/overview?period=week", sitesPath + "x"} {
		assert.Equal(t, http.StatusUnprocessableEntity, owner.Get(path).Status, path)
	}
}
