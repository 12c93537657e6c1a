package scheduler

import (
	"log/slog"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"postern/models"
	"postern/models/queue"
	"postern/scheduler/egress"
)

func TestTracing_DoesNotAllocateWhenUnused(t *testing.T) {
	s, j, header := &Scheduler{Log: slog.New(slog.DiscardHandler)}, &job{outcome: queue.Outcome{State: models.Delivered}}, http.Header{}
	assert.Zero(t, testing.AllocsPerRun(1000, func() {
		j.claim.TraceContext = models.ParseTraceparent(header.Get(models.TraceparentHeader))
		j.startSpan(nil, header)(egress.Result{})
		s.logSuccess(j)
	}))
	assert.Empty(t, header)
}

func TestStartSpan_KeepsReceiversOwnTraceparent(t *testing.T) {
	j := &job{claim: queue.Claim{TraceContext: models.ParseTraceparent("00-0123456789abcdef0123456789abcdef-0123456789abcdef-01")}}
	header := http.Header{"TraceParent": {"configured"}}
	j.startSpan(nil, header)
	assert.Equal(t, http.Header{"TraceParent": {"configured"}}, header)
}
