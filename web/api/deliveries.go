package api

import (
	"net/http"

	"postern/models"
	"postern/models/history"
)

type dataSearch struct {
	DataValue string `json:"data_value,omitempty" jsonschema:"A value that the event's data holds, at any depth."`
	DataField string `json:"data_field,omitempty" jsonschema:"The name that data_value is under, such as instance_id or entry.id."`
}

type deliveryQuery struct {
	ReceiverID idParam      `json:"receiver_id,omitempty"`
	EventID    idParam      `json:"event_id,omitempty"`
	Event      string       `json:"event,omitempty"`
	State      models.State `json:"state,omitempty"`
	dataSearch
	period
	paging
}

// resendResult identifies the delivery that was enqueued again.
type resendResult struct {
	ID models.DeliveryID `json:"id"`
}

func (a *api) mountDeliveries() {
	const all, one = sitePath + "/deliveries", sitePath + "/deliveries/:id"

	register(a, operation{route: "GET " + all, id: "listDeliveries", summary: "List deliveries"}, a.listDeliveries)
	registerByID(a, "delivery", operation{route: "GET " + one, id: "getDelivery", summary: "Read a delivery, its body and its attempts"},
		func(c requestContext, id models.ID, _ empty) (history.DeliveryDetail, error) {
			return a.Store.History.GetDelivery(c.ctx, c.Site, models.DeliveryID(id))
		})
	registerByID(a, "delivery", operation{route: "POST " + one + "/resend", id: "resendDelivery", summary: "Send a delivery again", status: http.StatusAccepted, creates: true},
		func(c requestContext, id models.ID, _ empty) (resendResult, error) {
			return resendResult{models.DeliveryID(id)}, a.Store.Redelivery.ResendDelivery(c.ctx, c.Site, c.Actor, models.DeliveryID(id))
		})
	registerByID(a, "delivery", operation{route: "POST " + one + "/cancel", id: "cancelDelivery", summary: "Cancel a pending delivery"}, a.cancelDelivery)
}

func (a *api) listDeliveries(c requestContext, in deliveryQuery) (models.Page[models.Delivery], error) {
	since, until, err := in.parseBounds()
	if err != nil {
		return models.Page[models.Delivery]{}, err
	}
	return a.Store.History.ListDeliveries(c.ctx, c.Site, history.DeliveryFilter{
		ReceiverID: models.ID(in.ReceiverID), ID: models.ID(in.EventID), Event: in.Event, State: in.State,
		Since: since, Until: until, DataField: in.DataField, DataValue: in.DataValue,
	}, models.Paging(in.paging))
}

func (a *api) cancelDelivery(c requestContext, id models.ID, _ empty) (models.Delivery, error) {
	if err := a.Store.Redelivery.CancelDelivery(c.ctx, c.Site, c.Actor, models.DeliveryID(id)); err != nil {
		return models.Delivery{}, err
	}
	detail, err := a.Store.History.GetDelivery(c.ctx, c.Site, models.DeliveryID(id))
	return detail.Delivery, err
}
