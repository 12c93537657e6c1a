package api

import (
	"postern/models"
	"postern/models/usage"
)

// siteScopes are the two forms of an operation: for one site, and for all. In the latter, requestContext.Site is zero.
var siteScopes = []struct{ path, idSuffix, summarySuffix string }{
	{sitePath, "", ""},
	{"", "ForAllSites", ", across all sites"},
}

type usageQuery struct {
	period
	paging
}

func (a *api) mountUsage() {
	for _, scope := range siteScopes {
		register(a, operation{route: "GET " + scope.path + "/usage", id: "listUsage" + scope.idSuffix, summary: "List daily counts" + scope.summarySuffix},
			func(c requestContext, in usageQuery) (models.Page[usage.Usage], error) {
				since, until, err := in.parseBounds()
				if err != nil {
					return models.Page[usage.Usage]{}, err
				}
				return a.Store.Usage.ListUsage(c.ctx, c.Site, since, until, models.Paging(in.paging))
			})
	}
}
