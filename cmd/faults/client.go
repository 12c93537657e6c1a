package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
	"uuid"

	"postern/cmd/internal/harness"
)

const sitePath = "/api/v1/sites/main"

func isTemporary(response harness.Response) bool {
	return response.Status == http.StatusTooManyRequests || response.Status == http.StatusServiceUnavailable
}

// emit sends r once, records the result in the tracker and checks the invariants of every response.
func (env *environment) emit(ctx context.Context, target *replica, r *request, options harness.Request) harness.Response {
	addresses := target.address.Load()
	if addresses == nil {
		return harness.Response{}
	}
	options.Path, options.Body = addresses.api+sitePath+"/events", r.buildBody()
	if r.count > 1 {
		options.Path += "/batch"
	}
	if options.CountBodyBytes() > 256<<10 {
		// Otherwise a connection reset could discard an early 4xx response.
		header := http.Header{"Expect": {"100-continue"}}
		maps.Copy(header, options.Header)
		options.Header = header
	}
	started := time.Now()
	response, _ := env.client.Send(ctx, options)
	if target.address.Load() == addresses { // the replica was not suspended during the request
		env.findings.recordDuration(responseLimit, started)
	}

	switch {
	case response.IsSuccess():
		env.tracker.recordResult(r, accepted, env.parseReceipts(r, response)...)
	case response.Status/100 == 4:
		env.tracker.recordResult(r, refused)
	default:
		env.tracker.recordResult(r, inDoubt)
	}
	if isTemporary(response) && response.Header.Get("Retry-After") == "" {
		env.findings.addViolation(unexpectedResponse, "no Retry-After with %s", response)
	}
	return response
}

// emitValid is emit for a request that only an outage or an overload may reject.
func (env *environment) emitValid(ctx context.Context, target *replica, r *request, options harness.Request) harness.Response {
	addresses := target.address.Load()
	response := env.emit(ctx, target, r, options)
	// A body that was being sent to a suspended replica may have timed out.
	isExpectedFailure := response.Status == 0 || response.Status == http.StatusRequestTimeout && target.address.Load() != addresses
	if !response.IsSuccess() && !isTemporary(response) && !isExpectedFailure {
		env.findings.addViolation(unexpectedResponse, "a valid request got %s", response)
	}
	return response
}

// emitUntilAccepted repeats a request under one idempotency key.
func (env *environment) emitUntilAccepted(ctx context.Context, target *replica, r *request) error {
	return harness.RetryUntilSuccess(ctx, "an event to be accepted", func() error {
		if response := env.emitValid(ctx, target, r, r.newIdempotentOptions()); !response.IsSuccess() {
			return fmt.Errorf("the response is %s", response)
		}
		return nil
	})
}

func (r *request) newIdempotentOptions() harness.Request {
	return harness.Request{Header: http.Header{"Idempotency-Key": {fmt.Sprint("request-", r.first)}}}
}

func (env *environment) parseReceipts(r *request, response harness.Response) (ids []uuid.UUID) {
	type receipt struct {
		ID         uuid.UUID
		Deliveries int
	}
	var body struct {
		receipt
		Events []receipt
	}
	err := json.Unmarshal(response.Body, &body)
	if r.count == 1 {
		body.Events = []receipt{body.receipt}
	}
	hasWrongCount := func(actual receipt) bool { return actual.Deliveries != len(r.topic.receiverIndexes) }
	if err != nil || len(body.Events) != r.count || slices.ContainsFunc(body.Events, hasWrongCount) {
		env.findings.addViolation(unexpectedResponse, "%d events named %s got %s", r.count, r.topic.name, response)
		return nil
	}
	for _, actual := range body.Events {
		ids = append(ids, actual.ID)
	}
	return ids
}
