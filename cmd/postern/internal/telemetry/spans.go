package telemetry

import (
	"context"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"postern/models"
	"postern/models/contract"
	"postern/models/ingest"
	"postern/models/queue"
	"postern/models/receivers"
	"postern/scheduler/egress"
)

// Attributes hold only ids, names, counts and codes. An error's text is omitted, since it may quote a response.
const (
	siteKey       attribute.Key = "postern.site"
	eventNameKey  attribute.Key = "postern.event.name"
	eventIDKey    attribute.Key = "postern.event.id"
	eventCountKey attribute.Key = "postern.event.count"
	deliveryIDKey attribute.Key = "postern.delivery.id"
)

// StartAccept implements ingest.Tracer.
func (t *Tracer) StartAccept(parent models.TraceContext, site string, events []models.NewEvent) (models.TraceContext, ingest.EndAcceptFunc) {
	span, traceContext := t.startSpan(parent, "postern.accept", trace.WithSpanKind(trace.SpanKindServer),
		trace.WithAttributes(siteKey.String(site), eventCountKey.Int(len(events))))
	return traceContext, func(receipts []models.Receipt, repeated bool, err error) {
		defer span.End()
		if err != nil {
			setError(span, models.ToPublicError(err).Code)
			return
		}
		span.SetAttributes(attribute.Bool("postern.repeated", repeated))
		if len(events) == 1 {
			span.SetAttributes(eventNameKey.String(events[0].Name), eventIDKey.String(receipts[0].ID.String()))
		}
	}
}

// StartAttempt implements scheduler.Tracer.
func (t *Tracer) StartAttempt(parent models.TraceContext, target *receivers.Target, claim *queue.Claim) (models.TraceContext, func(egress.Result)) {
	attributes := []attribute.KeyValue{
		siteKey.String(target.Site), attribute.String("postern.receiver.id", target.ID.String()),
		attribute.Int("postern.attempt.number", claim.RoundStart+claim.RoundAttemptCount+1),
	}
	kind := trace.SpanKindProducer
	if !target.IsPolling() {
		kind, attributes = trace.SpanKindClient, append(attributes, attribute.String("server.address", target.Address.Hostname()))
	}
	if batch := claim.Batch; batch != nil {
		attributes = append(attributes, attribute.String("postern.batch.id", batch.ID.String()), eventCountKey.Int(len(batch.Members)))
	} else {
		attributes = append(attributes, eventNameKey.String(claim.Event), eventIDKey.String(claim.ID.EventID().String()), deliveryIDKey.String(claim.ID.String()))
	}
	span, traceContext := t.startSpan(parent, "postern.attempt", trace.WithSpanKind(kind), trace.WithAttributes(attributes...), trace.WithLinks(listLinks(claim.Batch)...))
	return traceContext, func(result egress.Result) {
		defer span.End()
		if result.Failure != egress.None {
			setError(span, string(result.Code))
		} else if result.Status != 0 {
			span.SetAttributes(attribute.Int("http.response.status_code", result.Status))
			if target.Protocol.ClassifyStatus(result.Status) != contract.Acknowledged {
				setError(span, strconv.Itoa(result.Status))
			}
		}
	}
}

func (t *Tracer) startSpan(parent models.TraceContext, name string, options ...trace.SpanStartOption) (trace.Span, models.TraceContext) {
	ctx := context.Background()
	if parent != nil {
		ctx = trace.ContextWithSpanContext(ctx, toSpanContext(parent))
	}
	_, span := t.tracer.Start(ctx, name, options...)
	started := span.SpanContext()
	return span, parent.NewChild(started.TraceID(), started.SpanID(), byte(started.TraceFlags()))
}

// listLinks returns a link for each member of batch that has a trace. batch may be nil.
func listLinks(batch *queue.ClaimedBatch) (links []trace.Link) {
	if batch == nil {
		return nil
	}
	for _, member := range batch.Members {
		if member.TraceContext != nil {
			links = append(links, trace.Link{SpanContext: toSpanContext(member.TraceContext), Attributes: []attribute.KeyValue{deliveryIDKey.String(member.ID.String())}})
		}
	}
	return links
}

func toSpanContext(traceContext models.TraceContext) trace.SpanContext {
	traceID, spanID, flags := traceContext.GetFields()
	return trace.NewSpanContext(trace.SpanContextConfig{TraceID: traceID, SpanID: spanID, TraceFlags: trace.TraceFlags(flags), Remote: true})
}

func setError(span trace.Span, errorType string) {
	span.SetStatus(codes.Error, "")
	span.SetAttributes(attribute.String("error.type", errorType))
}
