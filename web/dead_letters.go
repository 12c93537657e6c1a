package web

import (
	"net/url"
	"slices"
	"strconv"

	"postern/models"
	"postern/models/history"
	"postern/views"
	"postern/web/export"
)

func (s *server) showDeadLetters(r *request) error {
	list, err := s.loadDeadLetterList(r)
	if isPartialRequest(r) {
		if err != nil {
			return err
		}
		list.Selected = r.QueryParams()["id"]
		return r.render(views.DeadLetterResults(list))
	}
	if err != nil && !models.IsKind(err, models.Invalid) {
		return err
	}
	return r.render(views.DeadLettersPage(r.buildFilterForm(err), list))
}

// loadDeadLetterList loads the page that the query selects. list.Receivers is set even if the filter is invalid.
func (s *server) loadDeadLetterList(r *request) (list views.DeadLetterList, err error) {
	query := r.Request().URL.Query()
	query.Del("id")
	list.URL = &url.URL{Path: r.getBasePath() + r.sitePath("/dead-letters"), RawQuery: query.Encode()}
	if list.Receivers, err = s.Store.Health.ListReceiversUnhealthyFirst(r.ctx, r.site); err != nil {
		return list, err
	}
	if list.Filter, err = r.parseDeadLetterFilter(); err != nil {
		return list, err
	}
	// A replay passes from a recovery through the queue to its result. Reading in that order misses none that is unfinished.
	if list.Replays, err = s.listRecentReplays(r); err != nil {
		return list, err
	}
	if list.Replaying, err = s.Store.History.CountReplaying(r.ctx, r.site, list.Filter, views.MaxDeadLetterCount+1); err != nil {
		return list, err
	}
	if list.AsOf, err = s.Store.DB.GetNow(r.ctx); err != nil {
		return list, err
	}
	if list.Letters, err = s.Store.History.ListDeadLetterSummaries(r.ctx, r.site, list.Filter, r.parsePaging()); err != nil {
		return list, err
	}
	if list.Matching, list.Open, err = s.countDeadLetters(r, list.Filter, views.MaxDeadLetterCount+1); err != nil {
		return list, err
	}
	err = s.addDeletedReceivers(r, &list)
	return list, err
}

// countDeadLetters counts the dead letters that match filter, and the unreplayed ones among them, each up to
// limit.
func (s *server) countDeadLetters(r *request, filter history.DeadLetterFilter, limit int) (matching, open int64, err error) {
	matching, err = s.Store.History.CountDeadLetters(r.ctx, r.site, filter, limit)
	if err != nil || filter.Replayed != nil && *filter.Replayed {
		return matching, 0, err
	}
	filter.Replayed = new(false)
	open, err = s.Store.History.CountDeadLetters(r.ctx, r.site, filter, limit)
	return matching, open, err
}

// addDeletedReceivers adds the deleted receivers that list references: their dead letters are retained.
func (s *server) addDeletedReceivers(r *request, list *views.DeadLetterList) error {
	receiverIDs := []models.ID{list.Filter.ReceiverID}
	for _, letter := range list.Letters.Items {
		receiverIDs = append(receiverIDs, letter.ReceiverID)
	}
	for _, id := range receiverIDs {
		if id.IsZero() || slices.ContainsFunc(list.Receivers, func(known models.Receiver) bool { return known.ID == id }) {
			continue
		}
		receiver, err := s.Store.Receivers.GetReceiverIncludingDeleted(r.ctx, r.site, id)
		if err != nil {
			return err
		}
		list.Receivers = append(list.Receivers, receiver)
	}
	return nil
}

func (r *request) parseDeadLetterFilter() (filter history.DeadLetterFilter, err error) {
	filter.Event, filter.Cause = r.QueryParam("event"), models.Cause(r.QueryParam("cause"))
	if text := r.QueryParam("receiver"); text != "" {
		if filter.ReceiverID, _ = models.ParseID("receiver", text); filter.ReceiverID.IsZero() {
			return filter, models.InvalidField("receiver", "invalid_receiver_choice", "The URL names no receiver. Choose one.")
		}
	}
	if text := r.QueryParam("replayed"); text != "" {
		replayed, err := strconv.ParseBool(text)
		if err != nil {
			return filter, models.InvalidField("replayed", "invalid_replayed", "In the URL, replayed must be true or false.")
		}
		filter.Replayed = &replayed
	}
	filter.Since, filter.Until, err = r.parsePeriod()
	return filter, err
}

// parseDeadLetterSelection returns the target of an action: one row ("only"), the selected rows ("id"), or else the
// query's filter. "before" excludes dead letters created after the page was rendered.
func (r *request) parseDeadLetterSelection() (filter history.DeadLetterFilter, err error) {
	form := r.Request().Form
	switch {
	case form.Has("only"):
		filter.IDs, err = parseDeliveryIDs(form["only"])
	case form.Has("id"):
		filter.IDs, err = parseDeliveryIDs(form["id"])
	case form.Has("selection"):
		err = models.NewError(models.Invalid, "empty_selection", "Select at least one dead letter.")
	default:
		filter, err = r.parseDeadLetterFilter()
	}
	if err != nil || !form.Has("before") {
		return filter, err
	}
	before, err := models.ParseTime("before", form.Get("before"))
	return filter.Before(before), err
}

func parseDeliveryIDs(texts []string) (ids []models.DeliveryID, err error) {
	ids = make([]models.DeliveryID, len(texts))
	for i, text := range texts {
		if ids[i], err = models.ParseDeliveryID(text); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

func (s *server) exportDeadLetters(r *request) error {
	filter, err := r.parseDeadLetterSelection()
	if err != nil {
		return err
	}
	// The download time depends on the client, so the route's timeout does not apply.
	return export.WriteDeadLetters(r.Response(), r.QueryParam("format"), r.getURLAccess(), s.Store.History.IterateDeadLetters(r.Request().Context(), r.site, filter))
}
