package health_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/health"
	"postern/models/modeltest"
)

func TestApplyDeltas_DelayedSuccessKeepsLaterFailure(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	receiver := d.AddReceiver(models.ReceiverInput{})
	applyDelta := func(delta health.Delta) {
		delta.SiteID, delta.ReceiverID = d.Main.ID, receiver.ID
		require.NoError(t, d.Health.ApplyDeltas(t.Context(), []*health.Delta{&delta}))
	}
	applyDelta(health.Delta{Failed: 2, Failing: true, ConsecutiveFailures: 2})
	applyDelta(health.Delta{Succeeded: 1, DelaySeconds: 3600})
	assert.Equal(t, 1, d.CountRows("health WHERE failing_since IS NOT NULL AND consecutive_failures = 2 AND last_success_at < last_failure_at"))

	d.Exec(`UPDATE postern.health SET last_failure_at = now() - interval '2 hours'`)
	applyDelta(health.Delta{Succeeded: 1, DelaySeconds: 3600})
	assert.Equal(t, 1, d.CountRows("health WHERE failing_since IS NULL AND consecutive_failures = 0"))
}
