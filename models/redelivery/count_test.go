package redelivery_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/models/redelivery"
)

func TestPreviewRecovery_CountsAcrossSteps(t *testing.T) {
	const eventCount = 10_001
	d := modeltest.NewParallelDatabase(t)
	failing := d.AddReceiver(models.ReceiverInput{})
	d.Exec(`SELECT postern.emit('main', 'a', '{}') FROM generate_series(1, $1)`, eventCount)
	d.Exec(`UPDATE postern.queue SET lease = 1;
		SELECT postern.record_outcomes(array_agg(site_id), array_agg(id), array_agg(lease), array_agg('failed'::text),
			causes => array_agg('refused'::text), errors => array_agg('refused'::text))
		FROM (SELECT site_id, id, lease, ntile(50) OVER () AS batch FROM postern.queue) queued GROUP BY batch`)
	for _, input := range []redelivery.RecoveryInput{
		{Kind: redelivery.RecoverResend, ReceiverID: failing.ID},
		{Kind: redelivery.RecoverBackfill, ReceiverID: d.AddReceiver(models.ReceiverInput{}).ID},
	} {
		recovery, err := d.Redelivery.PreviewRecovery(t.Context(), d.Main, modeltest.Actor, input)
		require.NoError(t, err)
		assert.EqualValues(t, eventCount, recovery.Total, input.Kind)
	}
}
