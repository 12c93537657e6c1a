// Package job describes the baseline's one kind of River job.
package job

import (
	"time"
	"uuid"

	"github.com/riverqueue/river"
)

// Delivery is one event for one receiver.
type Delivery struct {
	ReceiverID string    `json:"receiver_id"`
	EventID    string    `json:"event_id"`
	Event      string    `json:"event"`
	OccurredAt time.Time `json:"occurred_at"`
	// Data is a string, since River's jsonb column would rewrite an object.
	Data string `json:"data"`
}

// Kind implements river.JobArgs.
func (Delivery) Kind() string { return "delivery" }

// FanOut appends a new event's jobs, one for each receiver.
func FanOut(jobs []river.InsertManyParams, receiverIDs []string, event string, data []byte) []river.InsertManyParams {
	delivery := Delivery{EventID: uuid.New().String(), Event: event, OccurredAt: time.Now(), Data: string(data)}
	for _, id := range receiverIDs {
		delivery.ReceiverID = id
		jobs = append(jobs, river.InsertManyParams{Args: delivery})
	}
	return jobs
}
