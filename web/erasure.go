package web

import (
	"postern/models"
	"postern/models/erasure"
	"postern/views"
)

// registerErasureRoutes registers the Erasure page at path: a site's, or the owner's for all sites.
func (s *server) registerErasureRoutes(path string, level accessLevel) {
	// The confirmation has the URL of the count, to which the language switch and the sign-in page return by GET.
	for _, formPath := range []string{path, path + "/count"} {
		s.addRoute(get, formPath, level, func(r *request) error { return s.renderErasurePage(r, views.Form{}, nil) })
	}
	s.addRoute(get, path+"/progress", level, s.showErasureProgress)
	s.addRoute(post, path+"/count", level, s.countErasure).timeout = bulkTimeout
	s.addRoute(post, path, level, s.startErasure)
}

func (s *server) renderErasurePage(r *request, form views.Form, count *erasure.ErasureCount) error {
	erasures, err := s.Store.Erasure.ListErasures(r.ctx, r.site, r.parsePaging())
	if err != nil {
		return err
	}
	return r.render(views.ErasurePage(form, count, erasures, r.parsePaging().Cursor))
}

func (s *server) showErasureProgress(r *request) error {
	erasures, err := s.Store.Erasure.ListErasures(r.ctx, r.site, r.parsePaging())
	if err != nil {
		return err
	}
	return r.render(views.ErasureProgress(erasures, r.parsePaging().Cursor))
}

func (r *request) parseErasureCriteria() erasure.Criteria {
	form := r.Request().PostForm
	return erasure.Criteria{DataField: form.Get("data_field"), DataValue: form.Get("data_value")}
}

func (s *server) countErasure(r *request) error {
	count, err := s.Store.Erasure.CountMatches(r.ctx, r.site, r.parseErasureCriteria())
	if models.IsKind(err, models.Invalid) {
		return s.renderErasurePage(r, r.formWithError(err), nil)
	} else if err != nil {
		return err
	}
	return s.renderErasurePage(r, views.Form{Values: r.Request().PostForm}, &count)
}

func (s *server) startErasure(r *request) error {
	if _, err := s.Store.Erasure.StartErasure(r.ctx, r.site, r.actor(), r.parseErasureCriteria()); err != nil {
		return err
	}
	path := "/erasure"
	if r.site.ID != 0 {
		path = r.sitePath(path)
	}
	return r.redirectWithFlash(path, "The erasure has started.")
}
