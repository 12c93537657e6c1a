package web

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"postern/models"
	"postern/models/history"
	"postern/models/message"
	"postern/views"
)

const historyPageSize = 25

func (s *server) showHistory(r *request) error {
	history := views.History{Paged: r.QueryParam("cursor") != ""}
	var err error
	if history.Filter, err = readHistoryFilter(r); err == nil {
		history.Page, err = s.Store.History.ListDeliveries(r.ctx, r.site, history.Filter, models.Paging{Cursor: r.QueryParam("cursor"), Limit: historyPageSize})
	}
	if models.IsKind(err, models.Invalid) {
		return r.render(views.HistoryError(r.formWithError(err).Error))
	} else if err != nil {
		return err
	}
	if history.Receivers, err = s.Store.Receivers.GetReceiversOfDeliveries(r.ctx, r.site, history.Items); err != nil {
		return err
	}
	history.Open = r.QueryParam("delivery")
	return r.render(views.HistoryTable(history))
}

func readHistoryFilter(r *request) (history.DeliveryFilter, error) {
	filter := history.DeliveryFilter{
		Event: r.QueryParam("event"), State: models.State(r.QueryParam("state")),
		DataField: strings.TrimSpace(r.QueryParam("data_field")), DataValue: strings.TrimSpace(r.QueryParam("data_value")),
	}
	var errs [3]error
	filter.ReceiverID, errs[0] = parseHistoryFilterID(r, models.InvalidField("receiver", "invalid_receiver_filter", "The URL names no receiver."))
	filter.ID, errs[1] = parseHistoryFilterID(r, models.InvalidField("id", "invalid_id_filter", "That is not an event id or a delivery id. An id has 32 hex digits, with or without dashes."))
	filter.Since, filter.Until, errs[2] = r.parsePeriod()
	return filter, cmp.Or(errs[:]...)
}

// parseHistoryFilterID parses the query parameter invalid.Field, and returns invalid if it is not an ID.
func parseHistoryFilterID(r *request, invalid *models.Error) (models.ID, error) {
	text := strings.TrimSpace(r.QueryParam(invalid.Field))
	id, err := models.ParseID(invalid.Field, text)
	if err != nil && text != "" {
		return id, invalid
	}
	return id, nil
}

func (s *server) showDelivery(r *request) error {
	delivery, err := r.loadDeliveryDetail(r.QueryParam("delivery"))
	if err != nil {
		return err
	}
	return r.render(views.DeliveryDetail(delivery))
}

func (r *request) loadDeliveryDetail(text string) (history.DeliveryDetail, error) {
	id, err := models.ParseDeliveryID(text)
	if err != nil {
		return history.DeliveryDetail{}, err
	}
	return r.server.Store.History.GetDelivery(r.ctx, r.site, id)
}

// newDeliveryActionHandler returns a handler that runs action and responds with 204. The page then reloads its regions.
func newDeliveryActionHandler(action func(context.Context, models.Site, models.Actor, models.DeliveryID) error, flash message.Text) func(*request) error {
	return func(r *request) error {
		id, err := models.ParseDeliveryID(r.Param("id"))
		if err != nil {
			return err
		}
		_, err = r.runOnce(func(ctx context.Context) (models.DeliveryID, error) { return id, action(ctx, r.site, r.actor(), id) })
		if err != nil {
			return err
		}
		r.setFlash(flash)
		return r.NoContent(http.StatusNoContent)
	}
}
