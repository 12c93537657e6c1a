package queue

import (
	"time"

	"postern/models"
)

// Dispatcher is the scheduler of this process, as the stores see it. It only reduces latency: a poll of
// the queue finds whatever it is not told.
type Dispatcher interface {
	// ReserveCapacity reserves capacity for the deliveries of events that are about to be stored.
	ReserveCapacity(siteIDs []int64, datas [][]byte) Reservation
	// Wake says that a receiver has claimable deliveries, none of which is due before minDueAt.
	Wake(receiverID models.ID, minDueAt time.Time)
}

// Reservation names the receivers whose deliveries can be sent at once: each at a version, for the events up
// to a 1-based index.
type Reservation struct {
	Lease           int64
	ReceiverIDs     []models.ID
	Versions        []int32
	MaxEventIndexes []int32
	// Complete takes the deliveries that were committed under the lease, and releases the remaining capacity.
	Complete func([]Claim)
}

// SetDispatcher connects the scheduler. Call it before the store is shared.
func (s *Store) SetDispatcher(dispatcher Dispatcher) { s.dispatcher = dispatcher }

// Dispatcher returns the connected scheduler, or a NoopDispatcher.
func (s *Store) Dispatcher() Dispatcher { return s.dispatcher }

// NoopDispatcher is the dispatcher of a process that does not send.
type NoopDispatcher struct{}

// ReserveCapacity reserves nothing.
func (NoopDispatcher) ReserveCapacity([]int64, [][]byte) Reservation {
	return Reservation{Complete: func([]Claim) {}}
}

// Wake does nothing.
func (NoopDispatcher) Wake(models.ID, time.Time) {}
