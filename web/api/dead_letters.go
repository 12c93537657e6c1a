package api

import (
	"net/http"

	"postern/models"
	"postern/models/history"
	"postern/models/redelivery"
	"postern/web/export"
)

type deadLetterFilter struct {
	ReceiverID idParam      `json:"receiver_id,omitempty"`
	Event      string       `json:"event,omitempty"`
	Cause      models.Cause `json:"cause,omitempty"`
	Replayed   *bool        `json:"replayed,omitempty"`
	period
}

func (in deadLetterFilter) toFilter() (history.DeadLetterFilter, error) {
	since, until, err := in.parseBounds()
	return history.DeadLetterFilter{
		ReceiverID: models.ID(in.ReceiverID), Event: in.Event, Cause: in.Cause, Replayed: in.Replayed, Since: since, Until: until,
	}, err
}

type deadLetterQuery struct {
	deadLetterFilter
	paging
}

type exportQuery struct {
	deadLetterFilter
	Format string `json:"format,omitempty" jsonschema:"jsonl (the default) or csv."`
}

type deadLetterSelection struct {
	IDs []idParam `json:"ids,omitempty" jsonschema:"Up to 500."`
	deadLetterFilter
	All bool `json:"all,omitempty" jsonschema:"Must be true if there are no ids and no filter."`
}

func (in deadLetterSelection) toFilter() (history.DeadLetterFilter, error) {
	filter, err := in.deadLetterFilter.toFilter()
	if in.IDs != nil {
		filter.IDs = make([]models.DeliveryID, len(in.IDs))
		for i, id := range in.IDs {
			filter.IDs[i] = models.DeliveryID(id)
		}
	}
	if err == nil && !in.All && !filter.HasConditions() {
		err = models.InvalidField("all", "selection_required", `Give "ids" or a filter. To mean every dead letter, send {"all": true}.`)
	}
	return filter, err
}

type replayInput struct {
	deadLetterSelection
	IncludeCancelled bool `json:"include_cancelled,omitempty" jsonschema:"Also replay cancelled deliveries. Implied by ids, and by the cause cancelled."`
}

type markResult struct {
	Marked int64 `json:"marked"`
}

type clearResult struct {
	Cleared int64 `json:"cleared"`
}

func (a *api) mountDeadLetters() {
	const all, one = sitePath + "/dead-letters", sitePath + "/dead-letters/:id"

	register(a, operation{route: "GET " + all, id: "listDeadLetters", summary: "List dead letters"},
		func(c requestContext, in deadLetterQuery) (page models.Page[history.DeadLetter], err error) {
			filter, err := in.toFilter()
			if err != nil {
				return page, err
			}
			return a.Store.History.ListDeadLetters(c.ctx, c.Site, filter, models.Paging(in.paging))
		})
	a.registerRaw(operation{
		route: "GET " + all + "/export", id: "exportDeadLetters", summary: "Download dead letters",
		status: http.StatusOK, query: typeOf[exportQuery](), mediaTypes: []string{"application/jsonl", "text/csv"},
	}, a.exportDeadLetters)

	register(a, operation{route: "POST " + all + "/replay", id: "replayDeadLetters", summary: "Replay dead letters", status: http.StatusAccepted, bulk: true, creates: true},
		func(c requestContext, in replayInput) (redelivery.Replay, error) {
			filter, err := in.toFilter()
			if err != nil {
				return redelivery.Replay{}, err
			}
			return a.Store.Redelivery.ReplayDeadLetters(c.ctx, c.Site, c.Actor, filter, in.IncludeCancelled)
		})
	registerSelection(a, operation{route: "POST " + all + "/mark-replayed", id: "markDeadLetters", summary: "Mark dead letters replayed, and send nothing"},
		func(c requestContext, filter history.DeadLetterFilter) (markResult, error) {
			count, err := a.Store.History.MarkReplayed(c.ctx, c.Site, c.Actor, filter)
			return markResult{count}, err
		})
	registerSelection(a, operation{route: "POST " + all + "/clear", id: "clearDeadLetters", summary: "Remove dead letters, and keep the history"},
		func(c requestContext, filter history.DeadLetterFilter) (clearResult, error) {
			count, err := a.Store.History.ClearDeadLetters(c.ctx, c.Site, c.Actor, filter)
			return clearResult{count}, err
		})

	registerByID(a, "dead letter", operation{route: "GET " + one, id: "getDeadLetter", summary: "Read a dead letter"}, a.getDeadLetter)
	registerByID(a, "dead letter", operation{route: "POST " + one + "/replay", id: "replayDeadLetter", summary: "Replay one dead letter", status: http.StatusAccepted, creates: true},
		func(c requestContext, id models.ID, in empty) (resendResult, error) {
			letter, err := a.getDeadLetter(c, id, in)
			if err != nil {
				return resendResult{}, err
			}
			return resendResult{letter.ID}, a.Store.Redelivery.ResendDelivery(c.ctx, c.Site, c.Actor, letter.ID)
		})
}

// registerSelection is register for an operation on a selection of dead letters.
func registerSelection[Out any](a *api, op operation, handler func(requestContext, history.DeadLetterFilter) (Out, error)) {
	op.bulk = true
	register(a, op, func(c requestContext, in deadLetterSelection) (output Out, err error) {
		filter, err := in.toFilter()
		if err != nil {
			return output, err
		}
		return handler(c, filter)
	})
}

func (a *api) getDeadLetter(c requestContext, id models.ID, _ empty) (history.DeadLetter, error) {
	page, err := a.Store.History.ListDeadLetters(c.ctx, c.Site, history.DeadLetterFilter{IDs: []models.DeliveryID{models.DeliveryID(id)}}, models.Paging{})
	if err != nil {
		return history.DeadLetter{}, err
	}
	if len(page.Items) == 0 {
		return history.DeadLetter{}, models.NewNotFoundError("dead letter")
	}
	return page.Items[0], nil
}

func (a *api) exportDeadLetters(c requestContext) error {
	in, err := readQuery[exportQuery](c)
	if err != nil {
		return err
	}
	filter, err := in.toFilter()
	if err != nil {
		return err
	}
	return export.WriteDeadLetters(c.Response(), in.Format, a.manageAccess, a.Store.History.IterateDeadLetters(c.ctx, c.Site, filter))
}
