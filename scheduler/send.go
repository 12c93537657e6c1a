package scheduler

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"postern/models"
	"postern/models/contract"
	"postern/models/queue"
	"postern/models/receivers"
	"postern/scheduler/egress"
)

// maxExpiredLeases ends a delivery whose outcome is never recorded, which would otherwise be sent for ever.
const maxExpiredLeases = 10

// job is a claimed delivery on its way through this process.
type job struct {
	allocation
	claim        queue.Claim
	target       *receivers.Target
	prefetchedAt time.Time
	// nextClaim is set if the job goes to the sequencer.
	nextClaim *nextClaim

	outcome queue.Outcome
	// The remaining fields say what the result means for the whole receiver.
	timedOut, shouldDisable, shouldThrottle bool
	pauseDuration                           time.Duration
}

// deliver makes one attempt, unless the delivery must fail without one, and submits the outcome.
func (s *Scheduler) deliver(j *job) {
	j.outcome = j.newOutcome()
	if !j.failIfUndeliverable() {
		if err := recoverPanic(func() error { s.attemptDelivery(j); return nil }); err != nil {
			// No outcome is recorded, so the lease expires, and maxExpiredLeases ends a delivery that always panics.
			s.logError("send a delivery", err, "site", j.target.Site, "receiver", j.target.ID, "delivery", j.claim.ID)
			return
		}
	}
	s.submitOutcome(j)
}

// failIfUndeliverable reports whether it has failed the delivery without an attempt.
func (j *job) failIfUndeliverable() bool {
	// This cause comes first: bulk resends skip it, whereas under another cause they would send the event unfiltered.
	if j.claim.FilterFailed {
		j.fail(models.CauseFilterError, "filter_error", "The receiver's filter could not be evaluated for this event, so it was not sent.")
	} else if err := j.target.CheckDeliverable(j.claim.URL); err != nil {
		j.fail(models.CauseChanged, models.ToPublicError(err).Code, err.Error())
	} else if j.claim.ExpiredLeaseCount >= maxExpiredLeases {
		j.fail(models.CauseLost, "outcomes_lost", fmt.Sprintf("The outcome of %d attempts was lost before it could be recorded.", maxExpiredLeases))
	}
	return j.outcome.State == models.Failed
}

func (s *Scheduler) attemptDelivery(j *job) {
	request, err := j.buildRequest()
	if err != nil {
		j.failRendering(err)
		return
	}
	result := s.sendRequest(j, request, j.target.Keys(models.GetDatabaseTime()), j.target.Timeout)
	if j.target.StagedKeys != nil && isSignatureRejection(result.Status) {
		result = s.retryWithStagedSecret(j, request, result)
	}
	if result.Failure == egress.LocalResource {
		s.logError("open a connection, so deliveries wait without using an attempt", errors.New(result.Error))
		j.release(localFailureDelay)
		return
	}
	j.classifyResponse(result)
}

// outboundRequest is what every request of one lease has in common.
type outboundRequest struct {
	message contract.Message
	body    []byte
}

func (j *job) buildRequest() (outboundRequest, error) {
	message := j.buildMessage()
	body, err := j.target.Render(message)
	j.claim.DiscardData() // the body has a copy
	if message.Data = nil; message.Batch != nil {
		message.Batch.Members = nil
	}
	return outboundRequest{message, body}, err
}

// failRendering ends the delivery without an attempt, for an error of Target.Render. A retry would render the same body.
func (j *job) failRendering(err error) {
	j.fail(models.CauseTemplateError, models.ToPublicError(err).Code, err.Error())
}

// signRequest starts an attempt, and returns its headers.
func (j *job) signRequest(request outboundRequest, keys [][]byte) http.Header {
	target, now := j.target, time.Now()
	contractHeaders := target.Protocol.Headers(request.message, request.body, keys, models.ToDatabaseTime(now))
	header := make(http.Header, len(contractHeaders)+len(target.ExtraHeaders)+2)
	var recordedHeaders strings.Builder
	recordedHeaders.Grow(256)
	addHeader := func(h contract.Header, recordedValue string) {
		header[h.Name] = []string{h.Value}
		for _, part := range [...]string{h.Name, ": ", recordedValue, "\n"} {
			recordedHeaders.WriteString(part)
		}
	}
	for _, h := range contractHeaders {
		addHeader(h, h.Value)
	}
	for _, h := range target.ExtraHeaders {
		addHeader(h, models.Masked)
	}
	j.outcome.StartedAt, j.outcome.Headers = now, recordedHeaders.String()
	return header
}

func (s *Scheduler) sendRequest(j *job, request outboundRequest, keys [][]byte, timeout time.Duration) egress.Result {
	target, header := j.target, j.signRequest(request, keys)
	client := receiverClient{client: s.Client, tokens: s.tokens, target: target, renewsToken: true}
	endSpan := j.startSpan(s.Tracer, header)
	// Not the scheduler's context: a request in flight finishes when the process stops.
	result := client.Post(context.Background(), egress.Request{
		Site: target.Site, URL: target.Address, Method: target.Protocol.Method, ContentType: target.Protocol.ContentType,
		Header: header, Body: request.body, Timeout: timeout,
	})
	endSpan(result)
	return result
}

func (j *job) newOutcome() queue.Outcome {
	return queue.Outcome{SiteID: j.target.SiteID, ID: j.claim.ID, Lease: j.claim.Lease, TemplateVersion: j.target.TemplateVersion, MemberIDs: j.claim.Batch.ListMemberIDs()}
}

// release replaces the outcome by one that returns the delivery to the queue.
func (j *job) release(delay time.Duration) {
	j.outcome = j.newOutcome()
	j.outcome.State, j.outcome.Wait = queue.Released, delay
}
