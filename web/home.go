package web

import "postern/views"

const maxSiteChoices = 10

// redirectHome redirects to the principal's first site.
func (s *server) redirectHome(r *request) error {
	sites, err := s.Store.Auth.ListAccessibleSites(r.ctx, r.principal, "", 1)
	switch {
	case err != nil:
		return err
	case len(sites) > 0:
		return r.redirect(views.SitePath(sites[0].Slug, ""))
	case r.principal.Owner:
		return r.redirect("/sites")
	case r.principal.Observer:
		return r.redirect("/trouble")
	}
	return r.render(views.NoSitePage())
}

func (s *server) showSiteChoices(r *request) error {
	sites, err := s.Store.Auth.ListAccessibleSites(r.ctx, r.principal, r.QueryParam("search"), maxSiteChoices+1)
	if err != nil {
		return err
	}
	return r.render(views.SiteChoices(sites, maxSiteChoices))
}

func (s *server) showFailingCount(r *request) error {
	count, err := s.Store.Health.CountUnhealthyReceivers(r.ctx, r.site)
	if err != nil {
		return err
	}
	return r.render(views.FailingCountUpdate(int(count)))
}
