package modeltest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/queue"
)

// NewParallelDatabase calls t.Parallel and then NewDatabase.
func NewParallelDatabase(t *testing.T) *Database {
	t.Parallel()
	return NewDatabase(t)
}

// NewEvent returns an event without optional fields.
func NewEvent(name, data string) models.NewEvent {
	return models.NewEvent{Name: name, Data: []byte(data)}
}

// ClaimDueDeliveries leases all that is due, as a scheduler would.
func ClaimDueDeliveries(t *testing.T, d *Database) []queue.Claim {
	dues, err := d.Queue.ListDueReceivers(t.Context())
	require.NoError(t, err)
	var requests []queue.ClaimRequest
	for _, due := range dues {
		requests = append(requests, queue.ClaimRequest{DueReceiver: due, RowLimit: 5000, ByteLimit: 1 << 30})
	}
	claims, _, err := d.Queue.ClaimDeliveries(t.Context(), requests)
	require.NoError(t, err)
	return claims
}

// RecordOutcomes records an outcome with state for each claim, and returns the IDs whose result is queue.Superseded.
func RecordOutcomes(t *testing.T, d *Database, state models.State, claims ...queue.Claim) (supersededIDs []models.DeliveryID) {
	var outcomes []queue.Outcome
	for _, c := range claims {
		o := queue.Outcome{SiteID: d.Main.ID, ID: c.ID, Lease: c.Lease, State: state, StartedAt: time.Now(), Status: 200, Wait: time.Hour}
		if state == queue.Released {
			o = queue.Outcome{SiteID: d.Main.ID, ID: c.ID, Lease: c.Lease, State: state}
		} else if state != models.Delivered {
			o.Status, o.Error, o.Cause = 500, "The receiver answered 500.", models.CauseRefused
		}
		outcomes = append(outcomes, o)
	}
	results, err := d.Queue.RecordOutcomes(t.Context(), outcomes)
	require.NoError(t, err)
	require.NotContains(t, results, queue.RowLocked)
	for i, result := range results {
		if result == queue.Superseded {
			supersededIDs = append(supersededIDs, outcomes[i].ID)
		}
	}
	return supersededIDs
}

// CreateFailedDelivery adds a receiver with one dead letter, and returns that delivery's claim.
func CreateFailedDelivery(t *testing.T, d *Database) queue.Claim {
	d.AddReceiver(models.ReceiverInput{})
	d.SendEvent("a", `{}`)
	delivery := ClaimDueDeliveries(t, d)[0]
	RecordOutcomes(t, d, models.Failed, delivery)
	return delivery
}

// OtherSecretKey is a valid key that differs from SecretKey.
const OtherSecretKey = "ZmVkY2JhOTg3NjU0MzIxMGZlZGNiYTk4NzY1NDMyMTA="
