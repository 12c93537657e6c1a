package scheduler

import (
	"context"

	"postern/models"
	"postern/models/health"
	"postern/models/queue"
	"postern/models/receivers"
	"postern/scheduler/egress"
)

// fetchResult is the result of one claim for a poll.
type fetchResult struct {
	items     []models.PolledItem
	bodyBytes int
	// isFull says that a body would have exceeded maxPollBodyBytes, so it and all later claims were released.
	isFull bool
	// isTargetOutdated says that the receiver has changed since it was read, so nothing was fetched.
	isTargetOutdated bool
	// hasFailedDeliveries says that some deliveries ended without an attempt.
	hasFailedDeliveries bool
}

// fetchAndRespond calls respond only if it has fetched an item.
func (p *Poller) fetchAndRespond(ctx context.Context, target *receivers.Target, limit int, respond func([]models.PolledItem) error) (result fetchResult, err error) {
	memory, err := p.memory.Acquire(ctx, target.SiteID, maxPollDataBytes+maxPollBodyBytes, pollPermitTimeout)
	if err != nil {
		return result, errTooManyPolls
	}
	defer memory.Release()
	err = p.useConnection(ctx, target, func(databaseCtx context.Context) error {
		claims, err := p.Stores.Queue.ClaimForPoll(databaseCtx, queue.ClaimRequest{
			DueReceiver: queue.DueReceiver{ReceiverID: target.ID}, RowLimit: min(limit, target.MaxInFlight), ByteLimit: maxPollDataBytes,
		})
		if err == nil && len(claims) > 0 {
			result, err = p.startAttempts(databaseCtx, target, claims, ctx.Err() != nil)
		}
		return err
	})
	if err != nil || len(result.items) == 0 {
		return result, err
	}
	memory.Shrink(int64(result.bodyBytes))
	return result, respond(result.items)
}

// startAttempts signs the claims that can be sent, and records an outcome for each of the others. After an
// error, their leases expire, which uses no attempt.
func (p *Poller) startAttempts(ctx context.Context, target *receivers.Target, claims []queue.Claim, hasClientGone bool) (result fetchResult, err error) {
	var (
		attempts []queue.PolledAttempt
		unsent   []*job
	)
	result.isTargetOutdated = claims[0].Version != target.Version || !claims[0].Enabled
	for _, claim := range claims {
		j := &job{claim: claim, target: target}
		j.outcome = j.newOutcome()
		if result.isTargetOutdated || hasClientGone || result.isFull {
			j.release(0)
		} else if result.addItem(j, p.Tracer) {
			attempts = append(attempts, j.toPolledAttempt())
			continue
		}
		result.hasFailedDeliveries = result.hasFailedDeliveries || j.outcome.State == models.Failed
		unsent = append(unsent, j)
	}
	if len(unsent) > 0 {
		err = p.recordUnsent(ctx, target, unsent)
	}
	if err == nil && len(attempts) > 0 {
		err = p.Stores.Queue.StartPolledAttempts(ctx, attempts, target.Timeout)
	}
	return result, err
}

// addItem returns false if it has failed or released j instead.
func (r *fetchResult) addItem(j *job, tracer Tracer) bool {
	if j.failIfUndeliverable() {
		return false
	}
	request, err := j.buildRequest()
	if err != nil {
		j.failRendering(err)
		return false
	}
	if r.isFull = r.bodyBytes+len(request.body) > maxPollBodyBytes; r.isFull {
		j.release(0)
		return false
	}
	protocol := j.target.Protocol
	item := models.PolledItem{
		DeliveryID: j.claim.ID, Method: protocol.Method, Body: string(request.body),
		Headers: map[string]string{"Content-Type": protocol.ContentType, "User-Agent": "Postern"},
	}
	header := j.signRequest(request, j.target.Keys(models.GetDatabaseTime()))
	// The span ends without a result, because any replica may receive the acknowledgement.
	endSpan := j.startSpan(tracer, header)
	defer endSpan(egress.Result{})
	for name, values := range header {
		item.Headers[name] = values[0]
	}
	r.items, r.bodyBytes = append(r.items, item), r.bodyBytes+len(item.Body)
	return true
}

func (j *job) toPolledAttempt() queue.PolledAttempt {
	attempt := queue.PolledAttempt{Outcome: j.outcome, ReceiverID: j.target.ID, Event: j.claim.Event, RoundAttemptCount: j.claim.RoundAttemptCount}
	if j.claim.Batch != nil {
		attempt.BatchID = &j.claim.Batch.ID
	}
	return attempt
}

func (p *Poller) recordUnsent(ctx context.Context, target *receivers.Target, jobs []*job) error {
	results, err := p.Stores.Queue.RecordOutcomes(ctx, listOutcomes(jobs))
	if err != nil {
		return err
	}
	delta := &health.Delta{SiteID: target.SiteID, ReceiverID: target.ID}
	for i, j := range jobs {
		if j.outcome.State != models.Failed || results[i] != queue.Recorded {
			continue
		}
		for report := range j.listReports() {
			delta.AddOutcome(report.Event, report.Outcome)
			p.failureLog.add(report)
			if p.Observe != nil {
				p.Observe(report)
			}
		}
	}
	if delta.DeadLetterCount == 0 {
		return nil
	}
	if err := p.Stores.Health.ApplyDeltas(ctx, []*health.Delta{delta}); err != nil {
		p.Log.Error("could not write health", "receiver", target.ID, "error", err)
	}
	return nil
}
