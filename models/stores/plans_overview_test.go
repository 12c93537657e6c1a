package stores_test

import (
	"time"

	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/overview"
)

// runOverviewStatements aggregates what the earlier statements appended, and one increment that has expired.
func (f *planFixture) runOverviewStatements() {
	t, ctx := f.t, f.t.Context()
	replica := overview.Replica{ID: models.NewID()}
	require.NoError(t, f.Overview.RecordHeartbeat(ctx, replica))
	require.NoError(t, f.Overview.SampleBacklog(ctx))
	f.Exec(`INSERT /* set-up */ INTO postern.traffic_increments (site_id, recorded_at, events) VALUES ($1, now() - interval '31 days', 1)`, f.Main.ID)
	require.NoError(t, f.Overview.AggregateTraffic(ctx))
	_, err := f.Overview.GetInstallation(ctx, overview.LastHour)
	require.NoError(t, err)
	_, err = f.Overview.GetSiteTraffic(ctx, f.Main, overview.LastHour)
	require.NoError(t, err)
	_, _, err = f.Overview.ListBucketSites(ctx, overview.LastHour, time.Now(), overview.Events, 0)
	require.NoError(t, err)
	require.NoError(t, f.Overview.DeleteReplica(ctx, replica.ID))
}
