package web

import (
	"postern/models"
	"postern/models/audit"
	"postern/views"
)

func (s *server) showAudit(r *request) error {
	list := views.AuditList{URL: r.getBrowserURL(), Filter: audit.EntryFilter{
		Resource: r.QueryParam("resource"), Actor: r.QueryParam("actor"), Subject: r.QueryParam("subject"), IsForGuest: !r.principal.HasAccount(),
	}}
	var err error
	if list.Filter.Since, list.Filter.Until, err = r.parsePeriod(); err == nil {
		list.Entries, err = s.Store.Audit.SearchEntries(r.ctx, r.site, list.Filter, r.parsePaging())
	}
	if err != nil && !models.IsKind(err, models.Invalid) {
		return err
	}
	return r.render(views.AuditPage(r.buildFilterForm(err), list))
}
