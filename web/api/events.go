package api

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"time"

	"postern/models"
	"postern/models/history"
	"postern/models/idempotency"
)

const (
	maxWaitSeconds = 30
)

type emitQuery struct {
	Wait *float64 `json:"wait,omitempty" jsonschema:"Seconds to wait for the deliveries to finish, up to 30."`
}

type receipt struct {
	models.Receipt
	Delivered *int `json:"delivered,omitempty" jsonschema:"With wait: how many deliveries have succeeded."`
}

type batchReceipt struct {
	Events []receipt `json:"events"`
}

type eventQuery struct {
	Event          string `json:"event,omitempty"`
	IdempotencyKey string `json:"idempotency_key,omitempty"`
	dataSearch
	period
	paging
}

type eventDetail struct {
	models.Event
	Deliveries []models.Delivery `json:"deliveries"`
	RawData    eventData         `json:"data,omitzero"`
}

func (a *api) mountEvents() {
	a.registerRaw(operation{
		route: "POST " + sitePath + "/events", id: "emit", summary: "Emit an event",
		status: http.StatusAccepted, emits: true, query: typeOf[emitQuery](), body: typeOf[eventInput](), response: typeOf[receipt](),
	}, a.emit)
	a.registerRaw(operation{
		route: "POST " + sitePath + "/events/batch", id: "emitBatch", summary: "Emit several events, all or none",
		status: http.StatusAccepted, emits: true, query: typeOf[emitQuery](), body: typeOf[batchInput](), response: typeOf[batchReceipt](),
	}, a.emitBatch)
	register(a, operation{route: "GET " + sitePath + "/events", id: "listEvents", summary: "List events, without their data"}, a.listEvents)
	a.registerRaw(operation{
		route: "GET " + sitePath + "/events/:id", id: "getEvent", summary: "Read an event and its deliveries",
		status: http.StatusOK, response: typeOf[eventDetail](),
	}, a.getEvent)
}

// emit is the hot path. It sets no timeout, because the store applies its own.
func (a *api) emit(c requestContext) error {
	wait, err := readWait(c)
	if err != nil {
		return err
	}
	stored, repeated, err := a.storeEvent(c)
	if err != nil {
		return err
	}
	return writeJSON(c, getEmitStatus(repeated), a.waitForDeliveries(c, wait, stored)[0])
}

func (a *api) storeEvent(c requestContext) (_ models.Receipt, repeated bool, _ error) {
	input, permit, err := readBody[eventInput](a, c, eventLimit)
	defer permit.Release()
	if err != nil {
		return models.Receipt{}, false, err
	}
	event, err := input.toEvent()
	if err != nil {
		return models.Receipt{}, false, err
	}
	event.TraceContext = readTraceContext(c)
	return a.Store.Ingest.Emit(c.ctx, c.Site, c.Request().Header.Get(idempotency.Header), event)
}

func (a *api) emitBatch(c requestContext) error {
	wait, err := readWait(c)
	if err != nil {
		return err
	}
	stored, repeated, err := a.storeBatch(c)
	if err != nil {
		return err
	}
	return writeJSON(c, getEmitStatus(repeated), batchReceipt{a.waitForDeliveries(c, wait, stored...)})
}

func (a *api) storeBatch(c requestContext) (_ []models.Receipt, repeated bool, _ error) {
	input, permit, err := readBody[batchInput](a, c, batchLimit)
	defer permit.Release()
	if err != nil {
		return nil, false, err
	}
	events, err := input.toEvents(c.Site)
	if err != nil {
		return nil, false, err
	}
	traceContext := readTraceContext(c)
	for i := range events {
		events[i].TraceContext = traceContext
	}
	return a.Store.Ingest.EmitBatch(c.ctx, c.Site, c.Request().Header.Get(idempotency.Header), events)
}

func readTraceContext(c requestContext) models.TraceContext {
	return models.ParseTraceparent(c.Request().Header.Get(models.TraceparentHeader))
}

func getEmitStatus(repeated bool) int {
	if repeated {
		return http.StatusOK
	}
	return http.StatusAccepted
}

// readWait returns the query parameter wait, or nil if it is absent.
func readWait(c requestContext) (*time.Duration, error) {
	query, err := readQuery[emitQuery](c)
	if err != nil || query.Wait == nil {
		return nil, err
	}
	if *query.Wait < 0 || *query.Wait > maxWaitSeconds {
		return nil, models.InvalidField("wait", "invalid_wait", "wait must be from 0 to %d seconds.", maxWaitSeconds)
	}
	return new(models.SecondsToDuration(*query.Wait)), nil
}

// waitForDeliveries returns no error, because the events are already stored. On a database error it omits Delivered.
func (a *api) waitForDeliveries(c requestContext, wait *time.Duration, stored ...models.Receipt) []receipt {
	receipts := make([]receipt, len(stored))
	for i := range stored {
		receipts[i].Receipt = stored[i]
	}
	if wait == nil {
		return receipts
	}
	deadline := time.Now().Add(*wait)
	ctx, cancel := context.WithDeadline(c.ctx, deadline.Add(defaultTimeout))
	defer cancel()
	for i := range receipts {
		delivered, err := a.Store.History.WaitForEvent(ctx, c.Site, receipts[i].ID, time.Until(deadline))
		if err != nil {
			break
		}
		receipts[i].Delivered = &delivered
	}
	return receipts
}

func (a *api) listEvents(c requestContext, in eventQuery) (models.Page[models.Event], error) {
	since, until, err := in.parseBounds()
	if err != nil {
		return models.Page[models.Event]{}, err
	}
	return a.Store.History.ListEvents(c.ctx, c.Site, history.EventFilter{
		Event: in.Event, IdempotencyKey: in.IdempotencyKey, Since: since, Until: until, DataField: in.DataField, DataValue: in.DataValue,
	}, models.Paging(in.paging))
}

func (a *api) getEvent(c requestContext) error {
	if _, err := readQuery[empty](c); err != nil {
		return err
	}
	id, err := models.ParseID("event", c.Param("id"))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.ctx, defaultTimeout)
	defer cancel()
	var detail eventDetail
	if detail.Event, err = a.Store.History.GetEvent(ctx, c.Site, id); err != nil {
		return err
	}
	if detail.Deliveries, err = a.Store.History.ListEventDeliveries(ctx, c.Site, id); err != nil {
		return err
	}
	// The encoder would change the data's whitespace, so the data is appended verbatim.
	rest, err := json.Marshal(detail, responseOptions)
	if err != nil {
		return err
	}
	return c.JSONBlob(http.StatusOK, fmt.Appendf(nil, "%s,\"data\":%s}\n", bytes.TrimSuffix(rest, []byte("}")), detail.Data))
}
