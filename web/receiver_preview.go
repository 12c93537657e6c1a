package web

import (
	"cmp"
	"slices"

	"postern/models"
	"postern/models/catalog"
	"postern/models/contract"
	"postern/views"
)

// showRequestPreview renders the request that the unsaved form would make. Its path has no id for a new receiver.
func (s *server) showRequestPreview(r *request) (err error) {
	var id models.ID
	if r.Param("id") != "" {
		if id, err = models.ParseID("receiver", r.Param("id")); err != nil {
			return err
		}
	}
	input, _ := r.newReceiverForm().parseInput() // saving reports the fields that the preview does not use
	input.SuccessStatuses = nil
	example, err := s.findExampleEvent(r, *input.Events)
	if err != nil {
		return err
	}
	preview, err := s.Store.Receivers.PreviewRequest(r.ctx, r.site, id, input, example)
	if models.IsKind(err, models.Invalid) {
		return r.render(views.PreviewError(r.formWithError(err).Error))
	} else if err != nil {
		return err
	}
	return r.render(views.RequestPreview(preview))
}

// findExampleEvent returns the example of the first event type that subscriptions cover. With no subscriptions,
// only the catalog's entries count. It returns the zero Event if there is none.
func (s *server) findExampleEvent(r *request, subscriptions []string) (models.Event, error) {
	eventTypes, err := s.Store.Catalog.ListEventTypes(r.ctx, r.site, "", "")
	index := slices.IndexFunc(eventTypes.Items, func(e catalog.EventType) bool {
		return (e.InCatalog || len(subscriptions) > 0) && models.Receiver{Events: subscriptions}.SubscribesTo(e.Name)
	})
	if index < 0 {
		return models.Event{}, err
	}
	example, err := s.Store.Catalog.GetExample(r.ctx, r.site, eventTypes.Items[index].Name)
	return models.Event{Name: example.Name, Data: string(example.Data)}, err
}

func (s *server) showRetrySummary(r *request) error {
	form := receiverForm{Values: r.QueryParams()}
	retry := form.parseRetry()
	receiverContract, known := contract.Lookup(form.Get("contract"))
	if !known {
		return models.NewNotFoundError("contract")
	}
	if cmp.Or(form.err, retry.Check()) != nil {
		return r.render(views.InvalidRetrySummary())
	}
	return r.render(views.RetrySummary(retry.Policy(receiverContract)))
}

func (s *server) evaluateReceiverFilter(r *request) error {
	form := r.newReceiverForm()
	results, err := s.Store.Receivers.EvaluateFilter(r.ctx, r.site, form.splitList("events"), form.Get("filter"))
	if err != nil {
		return renderReceiverError(r, err)
	}
	return r.render(views.FilterResults(results))
}
