package apply

import (
	"context"
	"maps"
	"slices"

	"postern/models"
	"postern/models/sites"
)

// findUpToDateSites returns the set of slugs whose site and receivers already match the file. It takes three queries and
// no lock, so a concurrent edit of such a site counts as later than this run.
func (a *applier) findUpToDateSites(ctx context.Context) (map[string]bool, error) {
	specsBySlug := map[string]siteSpec{}
	for _, spec := range a.file.Sites {
		if models.IsSlug(spec.Slug) {
			specsBySlug[spec.Slug] = spec
		}
	}
	storedSites, err := a.store.Sites.ListSitesBySlug(ctx, slices.Collect(maps.Keys(specsBySlug)))
	if err != nil {
		return nil, err
	}
	receiversBySiteID, err := a.store.Receivers.ListBySite(ctx, storedSites)
	if err != nil {
		return nil, err
	}
	isUpToDate := map[string]bool{}
	for _, site := range storedSites {
		spec := specsBySlug[site.Slug]
		isUpToDate[site.Slug] = sites.IsUpToDate(site, spec.SiteInput) && a.areReceiversUpToDate(site, receiversBySiteID[site.ID], spec.Receivers)
	}
	return isUpToDate, nil
}

// areReceiversUpToDate matches specs to stored as applyReceivers does. It modifies stored.
func (a *applier) areReceiversUpToDate(site models.Site, stored []models.Receiver, specs []receiverSpec) bool {
	for _, spec := range specs {
		index := slices.IndexFunc(stored, spec.matchesReceiver)
		if index < 0 || !a.store.Receivers.IsUpToDate(site, stored[index], spec.ReceiverInput) {
			return false
		}
		stored = slices.Delete(stored, index, index+1)
	}
	return true
}
