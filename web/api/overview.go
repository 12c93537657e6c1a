package api

import (
	"postern/models"
	"postern/models/health"
	"postern/models/overview"
)

type siteOverviewQuery struct {
	Period string `json:"period,omitempty" jsonschema:"1h (the default), 24h or 30d."`
}

type overviewQuery struct {
	siteOverviewQuery
	Offset int `json:"offset,omitempty" jsonschema:"How many rows to skip in each list of trouble. A list has up to 25."`
}

type installationOverview struct {
	overview.Installation
	Trouble health.HealthOverview `json:"trouble"`
}

func (a *api) mountOverview() {
	register(a, operation{route: "GET " + sitePath + "/overview", id: "getOverview", summary: "Get traffic, latency and rankings"},
		func(c requestContext, in siteOverviewQuery) (overview.Traffic, error) {
			period, err := overview.ParsePeriod(in.Period)
			if err != nil {
				return overview.Traffic{}, err
			}
			return a.Store.Overview.GetSiteTraffic(c.ctx, c.Site, period)
		})
	register(a, operation{route: "GET /overview", id: "getOverviewForAllSites", summary: "Get traffic, rankings, replicas and trouble, across all sites"},
		func(c requestContext, in overviewQuery) (out installationOverview, err error) {
			period, err := overview.ParsePeriod(in.Period)
			if err = models.JoinErrors(err, models.CheckOffset(in.Offset)); err != nil {
				return out, err
			}
			if out.Installation, err = a.Store.Overview.GetInstallation(c.ctx, period); err == nil {
				out.Trouble, err = a.Store.Health.GetHealthOverview(c.ctx, in.Offset)
			}
			return out, err
		})
}
