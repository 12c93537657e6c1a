package overview_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/health"
	"postern/models/modeltest"
	"postern/models/overview"
)

func getInstallation(t *testing.T, d *modeltest.Database, period overview.Period) overview.Installation {
	t.Helper()
	require.NoError(t, d.Usage.AggregateIncrements(t.Context()))
	require.NoError(t, d.Overview.AggregateTraffic(t.Context()))
	installation, err := d.Overview.GetInstallation(t.Context(), period)
	require.NoError(t, err)
	require.Len(t, installation.Buckets, period.BucketCount)
	return installation
}

func addAttempts(t *testing.T, d *modeltest.Database, receiver models.Receiver, count int, duration time.Duration) {
	t.Helper()
	delta := &health.Delta{SiteID: receiver.SiteID, ReceiverID: receiver.ID, Succeeded: count, DurationMS: float64(count) * duration.Seconds() * 1000}
	for range count {
		delta.AddLatency(duration)
	}
	require.NoError(t, d.Health.ApplyDeltas(t.Context(), []*health.Delta{delta}))
}

func TestAggregateTraffic_MergesLatencyAndRanksReceivers(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	fast, slow := d.AddReceiver(models.ReceiverInput{}), d.AddReceiver(models.ReceiverInput{})
	addAttempts(t, d, fast, 90, 20*time.Millisecond)
	getInstallation(t, d, overview.LastHour)
	addAttempts(t, d, fast, 8, 200*time.Millisecond)
	addAttempts(t, d, slow, 2, 3*time.Second)

	for _, period := range overview.Periods {
		installation := getInstallation(t, d, period)
		assert.EqualValues(t, 100, installation.Total.Attempts)
		assert.InEpsilonSlice(t, []float64{20, 200, 3000}, []float64{*installation.Total.P50MS, *installation.Total.P95MS, *installation.Total.P99MS}, 0.1)
		assert.Equal(t, []overview.Ranking{{Site: "main", SiteName: "main", Attempts: 100, MeanMS: 94}}, installation.SlowestSites)
		assert.Equal(t, &fast.ID, installation.BusiestReceivers[0].ReceiverID)
		assert.Equal(t, &slow.ID, installation.SlowestReceivers[0].ReceiverID)
		site, err := d.Overview.GetSiteTraffic(t.Context(), d.Main, period)
		require.NoError(t, err)
		assert.Equal(t, installation.Total, site.Total)
		assert.Equal(t, installation.SlowestReceivers, site.SlowestReceivers)
	}
}

func TestAggregateTraffic_ExpiresBucketsFromChartsAndRankings(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.Exec(`INSERT INTO postern.traffic_increments (site_id, recorded_at, events) VALUES
		($1, now(), 1), ($1, now() - interval '2 hours', 10), ($1, now() - interval '2 days', 100), ($1, now() - interval '31 days', 1000)`, d.Main.ID)
	for period, expected := range map[overview.Period]int64{overview.LastHour: 1, overview.LastDay: 11, overview.LastMonth: 111} {
		installation := getInstallation(t, d, period)
		assert.Equal(t, expected, installation.Total.Events, period.Name)
		assert.Equal(t, expected, installation.BusiestSites[0].Events, period.Name)
		assert.Empty(t, installation.SlowestSites)
	}
	d.Exec(`UPDATE postern.traffic_buckets SET expires_at = expires_at - interval '31 days'`)
	assert.Empty(t, getInstallation(t, d, overview.LastMonth).BusiestSites)
	assert.Zero(t, d.CountRows("traffic_buckets")+d.CountRows("traffic_totals")+d.CountRows("traffic_increments"))
}

func TestSampleBacklog_KeepsPeakAndDistinguishesZeroFromUnknown(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	idle, err := d.Sites.CreateSite(t.Context(), modeltest.Actor, "idle")
	require.NoError(t, err)
	assert.Nil(t, getInstallation(t, d, overview.LastHour).Total.Backlog)
	d.AddReceiver(models.ReceiverInput{})
	for range 3 {
		d.SendEvent("a", `{}`)
		require.NoError(t, d.Overview.SampleBacklog(t.Context()))
	}
	getInstallation(t, d, overview.LastHour)
	modeltest.RecordOutcomes(t, d, models.Delivered, modeltest.ClaimDueDeliveries(t, d)...)
	require.NoError(t, d.Overview.SampleBacklog(t.Context()))

	assert.Equal(t, overview.Counts{Events: 3, Delivered: 3, Backlog: new(int64(3))}, getInstallation(t, d, overview.LastHour).Total)
	for expected, site := range map[int64]models.Site{3: d.Main, 0: idle} {
		traffic, err := d.Overview.GetSiteTraffic(t.Context(), site, overview.LastHour)
		require.NoError(t, err)
		assert.Equal(t, &expected, traffic.Total.Backlog, site.Slug)
		assert.Nil(t, traffic.Buckets[0].Backlog)
	}
}

func TestTraffic_IsRemovedWithItsSite(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	addAttempts(t, d, d.AddReceiver(models.ReceiverInput{}), 1, time.Second)
	require.NotEmpty(t, getInstallation(t, d, overview.LastHour).BusiestReceivers)
	require.NoError(t, d.Sites.DeleteSite(t.Context(), d.Main))
	installation := getInstallation(t, d, overview.LastHour)
	assert.Empty(t, append(installation.BusiestSites, installation.BusiestReceivers...))

	d.Exec(`UPDATE postern.sites SET deleted_at = deleted_at - interval '2 days'`)
	_, err := d.Retention.Prune(t.Context(), 0)
	require.NoError(t, err)
	assert.Zero(t, d.CountRows("traffic_buckets WHERE site_id <> 0")+d.CountRows("traffic_totals"))
}

func TestRecordHeartbeat_MarksAndPrunesStoppedReplicas(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	running := overview.Replica{ID: models.NewID(), Hostname: "running"}
	for _, replica := range []overview.Replica{running, {ID: models.NewID(), Hostname: "crashed"}, {ID: models.NewID(), Hostname: "expired"}} {
		require.NoError(t, d.Overview.RecordHeartbeat(t.Context(), replica))
	}
	d.Exec(`UPDATE postern.replicas SET seen_at = now() - CASE hostname WHEN 'crashed' THEN interval '1 minute' ELSE interval '2 hours' END`)
	require.NoError(t, d.Overview.RecordHeartbeat(t.Context(), running))
	isAlive := map[string]bool{}
	for _, replica := range getInstallation(t, d, overview.LastHour).Replicas {
		isAlive[replica.Hostname] = replica.Alive
	}
	assert.Equal(t, map[string]bool{"running": true, "crashed": false}, isAlive)

	require.NoError(t, d.Overview.DeleteReplica(t.Context(), running.ID))
	assert.Equal(t, 1, d.CountRows("replicas"))
}
