package web

import (
	"postern/models"
	"postern/models/overview"
	"postern/views"
)

func (s *server) registerOverviewRoutes() {
	s.addSiteRoute(get, "/overview", models.Viewer, s.showOverview)
	s.addRoute(get, "/overview", accessObserver, s.showOverview)
	s.addRoute(get, "/overview/sites", accessObserver, s.showBucketSites)
}

// showOverview serves a site's page and the installation's, where r.site is zero.
func (s *server) showOverview(r *request) error {
	period, err := overview.ParsePeriod(r.QueryParam("period"))
	if err != nil {
		return err
	}
	var data overview.Installation
	if r.site.ID == 0 {
		data, err = s.Store.Overview.GetInstallation(r.ctx, period)
	} else {
		data.Traffic, err = s.Store.Overview.GetSiteTraffic(r.ctx, r.site, period)
	}
	if err != nil {
		return err
	}
	return r.render(views.OverviewPage(period, data))
}

func (s *server) showBucketSites(r *request) error {
	period, periodErr := overview.ParsePeriod(r.QueryParam("period"))
	since, _, sinceErr := r.parsePeriod()
	offset, offsetErr := r.parseOffset()
	err := models.JoinErrors(periodErr, sinceErr, offsetErr)
	if err != nil {
		return err
	}
	if since.IsZero() {
		return r.redirect("/overview?period=" + period.Name)
	}
	list := views.BucketSites{
		Period: period, Start: since.UTC().Truncate(period.BucketSize), Metric: overview.Metric(r.QueryParam("metric")),
		Offset: offset, URL: r.getBrowserURL(),
	}
	if list.Sites, list.HasMore, err = s.Store.Overview.ListBucketSites(r.ctx, period, list.Start, list.Metric, offset); err != nil {
		return err
	}
	return r.render(views.BucketSitesPage(list))
}
