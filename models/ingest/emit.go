package ingest

import (
	"context"

	"postern/models"
)

// Emit stores an event and its deliveries, and returns after a durable commit. If the idempotency key
// was used before, it stores nothing and returns the original receipt, marked as repeated.
func (s *Store) Emit(ctx context.Context, site models.Site, key string, event models.NewEvent) (receipt models.Receipt, repeated bool, err error) {
	if err := event.NormalizeAndValidate(); err != nil {
		return models.Receipt{}, false, err
	}
	receipts, repeated, err := s.emitTraced(ctx, site, key, []models.NewEvent{event})
	if err != nil {
		return models.Receipt{}, false, err
	}
	return receipts[0], repeated, nil
}

// EmitBatch is Emit for events that are stored whole or not at all, under one key.
func (s *Store) EmitBatch(ctx context.Context, site models.Site, key string, events []models.NewEvent) (receipts []models.Receipt, repeated bool, err error) {
	switch {
	case len(events) == 0:
		return nil, false, models.InvalidField("events", "empty_batch", "A batch needs at least one event.")
	case len(events) > models.MaxBatchEvents:
		return nil, false, models.ErrBatchTooLong
	case dataBytes(events) > models.MaxBatchBytes:
		return nil, false, models.ErrBatchTooLarge
	}
	for i := range events {
		if err := events[i].NormalizeAndValidate(); err != nil {
			return nil, false, models.WrapBatchError(i, err)
		}
	}
	return s.emitTraced(ctx, site, key, events)
}

func dataBytes(events []models.NewEvent) (total int) {
	for _, event := range events {
		total += len(event.Data)
	}
	return total
}

// CountAccepted counts the events that this process has stored through Emit and EmitBatch.
func (s *Store) CountAccepted() int64 { return s.ingester.accepted.Load() }
