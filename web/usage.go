package web

import (
	"postern/models"
	"postern/models/usage"
	"postern/views"
)

// showUsage serves a site's page and the owner's, where r.site is zero.
func (s *server) showUsage(r *request) error {
	var days models.Page[usage.Usage]
	since, until, err := r.parsePeriod()
	if err == nil {
		days, err = s.Store.Usage.ListUsage(r.ctx, r.site, since, until, r.parsePaging())
	}
	var form views.Form
	if models.IsKind(err, models.Invalid) {
		form = r.formWithError(err)
	} else if err != nil {
		return err
	}
	form.Values = r.QueryParams()
	return r.render(views.UsagePage(form, days, r.getBrowserURL()))
}
