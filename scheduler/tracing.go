package scheduler

import (
	"net/http"
	"strings"

	"postern/models"
	"postern/models/queue"
	"postern/models/receivers"
	"postern/scheduler/egress"
)

// Tracer records a span for each attempt.
type Tracer interface {
	// StartAttempt returns the span's context, and a function that ends the span. parent may be nil.
	StartAttempt(parent models.TraceContext, target *receivers.Target, claim *queue.Claim) (models.TraceContext, func(egress.Result))
}

// startSpan adds traceparent to header if the event came with one, unless the receiver has its own header of that name.
// If tracer is nil, the value is the event's own. It returns the function that ends the span.
func (j *job) startSpan(tracer Tracer, header http.Header) (endSpan func(egress.Result)) {
	traceContext, endSpan := j.getParentTraceContext(), func(egress.Result) {}
	if tracer != nil {
		traceContext, endSpan = tracer.StartAttempt(traceContext, j.target, &j.claim)
	}
	if !traceContext.IsPropagated() {
		return endSpan
	}
	for name := range header {
		if strings.EqualFold(name, models.TraceparentHeader) {
			return endSpan
		}
	}
	header["traceparent"] = []string{traceContext.FormatTraceparent()}
	return endSpan
}

// getParentTraceContext returns, for a batch, the context of the first member that came with a traceparent.
func (j *job) getParentTraceContext() models.TraceContext {
	if batch := j.claim.Batch; batch != nil {
		for i := range batch.Members {
			if traceContext := batch.Members[i].TraceContext; traceContext.IsPropagated() {
				return traceContext
			}
		}
	}
	return j.claim.TraceContext
}
