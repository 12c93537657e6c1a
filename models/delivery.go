package models

import (
	"time"

	"gorm.io/gorm"

	"postern/models/contract"
)

// State is the state of a delivery.
type State string

// The states of a delivery.
const (
	Pending   State = "pending"
	Delivered State = "delivered"
	Failed    State = "failed"
)

// Cause classifies why a delivery failed.
type Cause string

// The causes of failure.
const (
	CauseRefused   Cause = "refused"          // the response status was not 2xx
	CauseTransport Cause = "transport"        // there was no response
	CauseBlocked   Cause = "blocked"          // the address guard blocked the destination
	CauseChanged   Cause = "receiver_changed" // deleted, disabled, or at another URL
	CauseLost      Cause = "lost"             // too many leases expired
	CauseCancelled Cause = "cancelled"
	// CauseFilterError is for an event that the receiver's filter could not evaluate. No attempt was made.
	CauseFilterError Cause = "filter_error"
	// CauseTemplateError is for an event whose body would exceed the output limit. No attempt was made.
	CauseTemplateError Cause = "template_error"
	// CauseErased is for a delivery that was pending when its event's data was erased.
	CauseErased Cause = "erased"
)

// Causes lists every Cause.
var Causes = []Cause{CauseRefused, CauseTransport, CauseBlocked, CauseChanged, CauseLost, CauseCancelled, CauseFilterError, CauseTemplateError, CauseErased}

// Delivery is one event addressed to one receiver.
type Delivery struct {
	ID         DeliveryID  `json:"id"`
	EventID    ID          `json:"event_id"`
	ReceiverID ID          `json:"receiver_id"`
	Event      string      `json:"event"`
	URL        ReceiverURL `json:"url" gorm:"column:url_id"`
	Test       bool        `json:"test"`
	State      State       `json:"state"`
	// Sending says that an attempt is in flight.
	Sending       bool       `json:"sending"`
	Attempts      int        `json:"attempts"`
	LastStatus    *int       `json:"last_status"`
	LastError     *string    `json:"last_error"`
	LastErrorCode string     `json:"-"`
	Cause         Cause      `json:"cause,omitempty"`
	NextAttemptAt *time.Time `json:"next_attempt_at"`
	Erased        bool       `json:"erased,omitzero" jsonschema:"The event's data was erased, and with it the body and the responses."`
	BatchID       *ID        `json:"batch_id,omitempty" jsonschema:"The batch that it was last sent in."`
	// AcceptedAt is when Postern accepted the event. The history is in this order.
	AcceptedAt time.Time `json:"accepted_at" gorm:"-"`
}

// AfterFind is GORM's hook.
func (d *Delivery) AfterFind(*gorm.DB) error {
	d.AcceptedAt = decodeTimestamp(d.EventID)
	return nil
}

// NewMessage returns the contract.Message for a delivery.
func NewMessage(site string, receiverID ID, id DeliveryID, event string, occurredAt time.Time, jobID string, data []byte) contract.Message {
	return contract.Message{
		EventID: id.EventID().String(), DeliveryID: id.String(), ReceiverID: receiverID.String(),
		Site: site, Event: event, OccurredAt: occurredAt, JobID: jobID, Data: data,
	}
}
