package web

import (
	"time"

	"postern/models"
	"postern/views"
)

// showEventTypes shows one event type if the query has "name". It is not a path segment, because a name such
// as ".." would be normalised away.
func (s *server) showEventTypes(r *request) error {
	if name := r.QueryParam("name"); name != "" {
		return s.showEventType(r, name)
	}
	types, err := s.Store.Catalog.ListEventTypes(r.ctx, r.site, r.QueryParam("search"), r.parsePaging().Cursor)
	if err != nil {
		return err
	}
	hasCatalog, err := s.Store.Catalog.HasEntries(r.ctx)
	if err != nil {
		return err
	}
	return r.render(views.EventTypesPage(types, hasCatalog, r.getBrowserURL()))
}

func (s *server) showTestEventOptions(r *request) error {
	types, err := s.Store.Catalog.ListEventTypes(r.ctx, r.site, "", "")
	if err != nil {
		return err
	}
	return r.render(views.TestEventOptions(types.Items))
}

func (s *server) showEventType(r *request, name string) error {
	eventType, err := s.Store.Catalog.GetEventType(r.ctx, r.site, name)
	if err != nil {
		return err
	}
	samples, err := eventType.BuildSamples(r.site, r.settings.AdaptToSite(r.site).ListOfferedContracts(), time.Now())
	if err != nil {
		return err
	}
	return r.render(views.EventTypePage(eventType, samples))
}

func (s *server) describeEventType(r *request) error {
	name := r.QueryParam("name")
	err := s.Store.Catalog.DescribeEventType(r.ctx, r.site, r.actor(), name, r.parseFormVersion(), r.FormValue("description"), r.FormValue("example"))
	if models.IsKind(err, models.Invalid) || models.IsKind(err, models.Conflict) {
		return r.render(views.EventTypeFields(name, r.formWithError(err)))
	} else if err != nil {
		return err
	}
	return r.redirectWithFlash(r.sitePath(views.EventTypePath(name)), "Saved.")
}

func (s *server) resetEventType(r *request) error {
	name := r.QueryParam("name")
	if err := s.Store.Catalog.ResetEventType(r.ctx, r.site, r.actor(), name, r.parseFormVersion()); err != nil {
		return err
	}
	// Redirect to the list: an event type that had only a description no longer exists.
	return r.redirectWithFlash(r.sitePath("/events"), "The description and the example are reset.")
}
