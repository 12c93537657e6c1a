package ingest

import (
	"context"

	"postern/models"
)

// Tracer records a span for each call of Emit and EmitBatch.
type Tracer interface {
	// StartAccept returns the span's context, which is stored with events, and a function that ends the span.
	StartAccept(parent models.TraceContext, site string, events []models.NewEvent) (models.TraceContext, EndAcceptFunc)
}

// EndAcceptFunc takes the results of EmitBatch.
type EndAcceptFunc func(receipts []models.Receipt, repeated bool, err error)

// SetTracer must be called before the first event is emitted.
func (s *Store) SetTracer(tracer Tracer) { s.tracer = tracer }

// emitTraced is emit within a span. The events of one call share the TraceContext of the first.
func (s *Store) emitTraced(ctx context.Context, site models.Site, key string, events []models.NewEvent) ([]models.Receipt, bool, error) {
	if s.tracer == nil {
		return s.emit(ctx, site, key, events)
	}
	traceContext, endSpan := s.tracer.StartAccept(events[0].TraceContext, site.Slug, events)
	for i := range events {
		events[i].TraceContext = traceContext
	}
	receipts, repeated, err := s.emit(ctx, site, key, events)
	endSpan(receipts, repeated, err)
	return receipts, repeated, err
}
