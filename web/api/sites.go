package api

import (
	"errors"
	"net/http"
	"time"

	"postern/models"
	"postern/models/audit"
	"postern/models/auth"
)

type siteInput struct {
	Slug string `json:"slug"`
	models.SiteInput
}

type siteChange struct {
	models.SiteInput
	// Read-only fields are accepted, so that the response to a GET is a valid PUT body.
	Slug               string `json:"slug,omitempty" jsonschema:"If given, the slug in the path."`
	CreatedAt          string `json:"created_at,omitempty" jsonschema:"Ignored."`
	FilterCostExceeded bool   `json:"filter_cost_exceeded,omitempty" jsonschema:"Ignored."`
}

type siteQuery struct {
	Search string `json:"search,omitempty" jsonschema:"Part of a slug or a name."`
	paging
}

type portalLinkInput struct {
	Role        models.Role `json:"role"`
	DisplayName string      `json:"display_name"`
	auth.PortalOptions
}

type portalLink struct {
	URL       string    `json:"url,omitempty" jsonschema:"Omitted from a repeat once the link is used or has expired."`
	ExpiresAt time.Time `json:"expires_at"`
}

func (l *portalLink) takeSecret() (secret string) {
	secret, l.URL = l.URL, ""
	return secret
}

func (l *portalLink) setSecret(secret string) { l.URL = secret }

func (*portalLink) isSecretCurrent(a *api, c requestContext, linkURL string) (bool, error) {
	return a.Store.Auth.IsLinkUsable(c.ctx, auth.PortalLink, linkURL)
}

func (a *api) mountSites() {
	register(a, operation{route: "POST /sites", id: "createSite", summary: "Add a site, with a key to all sites", status: http.StatusCreated, creates: true},
		func(c requestContext, in siteInput) (models.Site, error) {
			return a.Store.Sites.CreateSiteWithInput(c.ctx, c.Actor, in.Slug, in.SiteInput)
		})
	register(a, operation{route: "GET /sites", id: "listSites", summary: "List sites, with a key to all sites"},
		func(c requestContext, in siteQuery) (models.Page[models.Site], error) {
			return a.Store.Sites.ListSites(c.ctx, in.Search, models.Paging(in.paging))
		})
	register(a, operation{route: "GET " + sitePath, id: "getSite", summary: "Read a site, with a key to all sites", allSites: true},
		func(c requestContext, _ empty) (models.Site, error) {
			return a.Store.Sites.GetSite(c.ctx, c.Site.Slug)
		})
	register(a, operation{route: "PUT " + sitePath, id: "putSite", summary: "Add or change a site, with a key to all sites", bodyOptional: true, upserts: true, allSites: true}, a.putSite)
	register(a, operation{route: "DELETE " + sitePath, id: "deleteSite", summary: "Delete a site, with a key to all sites", status: http.StatusNoContent, allSites: true},
		func(c requestContext, _ empty) (empty, error) {
			return empty{}, a.Store.Sites.DeleteSite(c.ctx, c.Site)
		})

	register(a, operation{route: "POST " + sitePath + "/portal-links", id: "createPortalLink", summary: "Create a single-use link that signs someone in", status: http.StatusCreated, creates: true},
		a.createPortalLink)
	register(a, operation{route: "GET " + sitePath + "/audit", id: "listAudit", summary: "List audit entries"},
		func(c requestContext, in paging) (models.Page[audit.AuditEntry], error) {
			return a.Store.Audit.ListEntries(c.ctx, c.Site, models.Paging(in))
		})
}

func (a *api) putSite(c requestContext, in siteChange) (models.Site, error) {
	if in.Slug != "" && models.NormalizeSlug(in.Slug) != c.Site.Slug {
		return models.Site{}, models.InvalidField("slug", "slug_mismatch", "slug names another site than the path does. A slug cannot be changed.")
	}
	site, isCreated, err := a.Store.Sites.PutSite(c.ctx, c.Actor, c.Site.Slug, in.SiteInput)
	if isCreated {
		c.markCreated()
	}
	return site, err
}

func (a *api) createPortalLink(c requestContext, in portalLinkInput) (portalLink, error) {
	link, err := a.Store.Auth.CreatePortalLinkWithKey(c.ctx, c.KeyAccess, in.Role, in.DisplayName, in.PortalOptions)
	if invalid, ok := errors.AsType[*models.Error](err); ok && invalid.Field == "name" {
		err = invalid.WithField("display_name")
	}
	return portalLink{a.BaseURL(c) + link.Path, link.ExpiresAt}, err
}
