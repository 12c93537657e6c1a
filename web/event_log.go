package web

import (
	"postern/models"
	"postern/models/history"
	"postern/views"
)

func (s *server) showEventLog(r *request) (err error) {
	filter := history.EventFilter{
		Event: r.QueryParam("event"), IdempotencyKey: r.QueryParam("idempotency_key"),
		DataField: r.QueryParam("data_field"), DataValue: r.QueryParam("data_value"),
	}
	var events models.Page[models.Event]
	if filter.Since, filter.Until, err = r.parsePeriod(); err == nil {
		events, err = s.Store.History.ListEvents(r.ctx, r.site, filter, r.parsePaging())
	}
	if err != nil && !models.IsKind(err, models.Invalid) {
		return err
	}
	return r.render(views.EventLogPage(r.buildFilterForm(err), events, r.getBrowserURL(), err != nil || filter != history.EventFilter{}))
}

func (s *server) showEvent(r *request) error {
	id, err := models.ParseID("event", r.Param("id"))
	if err != nil {
		return err
	}
	event, err := s.Store.History.GetEvent(r.ctx, r.site, id)
	if err != nil {
		return err
	}
	deliveries, err := s.Store.History.ListEventDeliveries(r.ctx, r.site, id)
	if err != nil {
		return err
	}
	receivers, err := s.Store.Receivers.GetReceiversOfDeliveries(r.ctx, r.site, deliveries)
	if err != nil {
		return err
	}
	return r.render(views.EventPage(event, deliveries, receivers))
}

func (s *server) eraseEvent(r *request) error {
	id, err := models.ParseID("event", r.Param("id"))
	if err != nil {
		return err
	}
	if err := s.Store.Erasure.EraseEvent(r.ctx, r.site, r.actor(), id); err != nil {
		return err
	}
	return r.redirectWithFlash(r.sitePath(views.EventPath(id)), "The event's data was erased.")
}

// registerEventRoutes registers the Event log, Usage and Erasure pages.
func (s *server) registerEventRoutes() {
	eventLogPath := views.SitePath(":site", "/event-log")
	s.addRoute(get, eventLogPath, accessMemberAdmin, s.showEventLog)
	s.addRoute(get, eventLogPath+"/:id", accessMemberAdmin, s.showEvent)
	s.addRoute(post, eventLogPath+"/:id/erase", accessMemberAdmin, s.eraseEvent)
	s.addSiteRoute(get, "/usage", models.Viewer, s.showUsage)
	s.addRoute(get, "/usage", accessObserver, s.showUsage)
	s.registerErasureRoutes(views.SitePath(":site", "/erasure"), accessMemberAdmin)
	s.registerErasureRoutes("/erasure", accessOwner)
}
