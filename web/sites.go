package web

import (
	"context"

	"postern/models"
	"postern/views"
)

func (s *server) showSites(r *request) error { return s.renderSites(r, views.Form{}) }

func (s *server) renderSites(r *request, form views.Form) error {
	sites, err := s.Store.Sites.ListSites(r.ctx, r.QueryParam("search"), r.parsePaging())
	if err != nil {
		return err
	}
	keys, err := s.Store.Auth.ListAllSitesKeys(r.ctx)
	if err != nil {
		return err
	}
	return r.render(views.SitesPage(views.Sites{Page: sites, URL: r.getBrowserURL(), Keys: keys, Form: form}))
}

func (s *server) createSite(r *request) error {
	site, err := r.runOnce(func(ctx context.Context) (models.Site, error) {
		return s.Store.Sites.CreateSiteWithInput(ctx, r.actor(), r.FormValue("slug"), models.SiteInput{Name: new(r.FormValue("name"))})
	})
	if err != nil {
		return s.renderSites(r, r.formWithError(err))
	}
	return r.redirectWithFlash("/sites", "Site %s created.", site.Slug)
}

func (s *server) deleteSite(r *request) error {
	site, err := s.Store.Sites.GetSite(r.ctx, r.Param("site"))
	if err != nil {
		return err
	}
	if err := s.Store.Sites.DeleteSite(r.ctx, site); err != nil {
		return err
	}
	return r.redirectWithFlash("/sites", "Site %s deleted.", site.Slug)
}
