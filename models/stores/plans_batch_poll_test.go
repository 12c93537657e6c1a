package stores_test

import (
	"crypto/rand"
	"time"

	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/queue"
)

// runBatchAndPollStatements takes a batch of a polling receiver through a timeout and an acknowledgement.
func (f *planFixture) runBatchAndPollStatements() {
	t, ctx, name := f.t, f.t.Context(), rand.Text()
	receiver := f.AddReceiver(models.ReceiverInput{
		URL: new(""), Transport: new(models.TransportPoll), Contract: new("custom"), Events: &[]string{name},
		Batch: models.NewNullable(&models.Batch{QuietSeconds: 3600, MaxEvents: 2}),
	})
	f.SendEvent(name, `{}`)
	f.SendEvent(name, `{}`)
	fetchBatch := func(timeout time.Duration) models.DeliveryID {
		require.NoError(t, f.Queue.RecordPoll(ctx, receiver.ID))
		pollableIDs, err := f.Queue.ListPollableReceivers(ctx, []queue.ReceiverVersion{{ID: receiver.ID, Version: receiver.Version}})
		require.NoError(t, err)
		require.Len(t, pollableIDs, 1)
		claims, err := f.Queue.ClaimForPoll(ctx, queue.ClaimRequest{ReceiverID: receiver.ID, RowLimit: 1, ByteLimit: 100})
		require.NoError(t, err)
		require.Len(t, claims, 1)
		attempt := queue.PolledAttempt{SiteID: f.Main.ID, ID: claims[0].ID, Lease: claims[0].Lease, ReceiverID: receiver.ID, BatchID: &claims[0].Batch.ID}
		require.NoError(t, f.Queue.StartPolledAttempts(ctx, []queue.PolledAttempt{attempt}, timeout))
		return attempt.ID
	}

	id := fetchBatch(0)
	expired, err := f.Queue.TakePolledAttempts(ctx, 100)
	require.NoError(t, err)
	require.NotEmpty(t, expired)
	outcomes := make([]queue.Outcome, len(expired))
	for i, attempt := range expired {
		outcomes[i] = attempt.Outcome
		outcomes[i].State, outcomes[i].Wait = models.Pending, time.Hour
	}
	_, err = f.Queue.RecordOutcomes(ctx, outcomes)
	require.NoError(t, err)
	require.NoError(t, f.Queue.DeletePolledAttempts(ctx, expired))
	f.Exec(`UPDATE /* set-up */ postern.queue SET locked_until = NULL WHERE event = $1`, name)
	require.Equal(t, id, fetchBatch(time.Hour))
	require.NoError(t, f.Queue.AcknowledgePolledAttempts(ctx, receiver.ID, []models.DeliveryID{id}))

	f.Exec(`UPDATE /* set-up */ postern.receivers SET updated_at = now() - interval '2 days' WHERE id = $1`, receiver.ID)
	require.NoError(t, f.Health.DisableUnpolledReceivers(ctx))
}
