package stores_test

import (
	"crypto/rand"
	"time"

	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/erasure"
	"postern/models/history"
	"postern/models/modeltest"
)

// runUsageAndErasureStatements lists and erases one event of main, and then erases by value in a site without filler.
func (f *planFixture) runUsageAndErasureStatements() {
	t, ctx, name := f.t, f.t.Context(), "z"+rand.Text()[:8]
	f.AddReceiver(models.ReceiverInput{Events: &[]string{name}, Contract: new("custom"), Batch: models.NewNullable(&models.Batch{QuietSeconds: 1, MaxEvents: 1})})
	receipt, _, err := f.Ingest.Emit(ctx, f.Main, name, modeltest.NewEvent(name, `{}`))
	require.NoError(t, err)
	for _, filter := range []history.EventFilter{{}, {Event: name}, {Event: "filler"}, {Event: "filler", Until: time.Now()}, {IdempotencyKey: name}} {
		_, err := f.History.ListEvents(ctx, f.Main, filter, models.Paging{})
		require.NoError(t, err)
	}
	require.Len(t, modeltest.ClaimDueDeliveries(t, f.Database), 1)
	require.NoError(t, f.Erasure.EraseEvent(ctx, f.Main, modeltest.Actor, receipt.ID))

	site, err := f.Sites.CreateSite(ctx, modeltest.Actor, name)
	require.NoError(t, err)
	f.Exec(`SELECT postern.emit($1, 'a', '{"id":1}')`, name)
	_, err = f.Erasure.StartErasure(ctx, site, modeltest.Actor, erasure.Criteria{DataField: "id", DataValue: "1"})
	require.NoError(t, err)
	require.NoError(t, f.Erasure.AdvanceErasures(ctx))
	erasures, err := f.Erasure.ListErasures(ctx, site, models.Paging{})
	require.NoError(t, err)
	require.EqualValues(t, 1, erasures.Items[0].Done)

	require.NoError(t, f.Usage.AggregateIncrements(ctx))
	for _, scope := range []models.Site{f.Main, site, {}} {
		for _, until := range []time.Time{{}, time.Now().AddDate(0, 0, -2)} {
			_, err := f.Usage.ListUsage(ctx, scope, time.Time{}, until, models.Paging{})
			require.NoError(t, err)
		}
		_, err := f.Erasure.ListErasures(ctx, scope, models.Paging{})
		require.NoError(t, err)
	}
}
