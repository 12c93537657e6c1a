package api

import (
	"context"
	"net/http"
	"net/url"

	"postern/models"
	"postern/models/catalog"
)

type importQuery struct {
	DryRun bool `json:"dry_run,omitempty" jsonschema:"Reports what would change, and changes nothing."`
}

// openAPIDocument describes the body of an import.
type openAPIDocument struct{}

var documentLimit = bodyLimit{catalog.MaxDocumentBytes, catalog.ErrDocumentTooLarge}

func (a *api) mountEventTypes() {
	// As the last parameter of its route, name also matches slashes.
	const all, one = "/event-types", "/event-types/:name"

	register(a, operation{route: "GET " + all, id: "listEventTypes", summary: "List the event catalog, with a key to all sites"},
		func(c requestContext, in paging) (models.Page[catalog.Entry], error) {
			return a.Store.Catalog.ListEntries(c.ctx, models.Paging(in))
		})
	register(a, operation{route: "PUT " + one, id: "putEventType", summary: "Add or change an event type, with a key to all sites", upserts: true},
		func(c requestContext, in catalog.EntryInput) (catalog.Entry, error) {
			change, err := a.Store.Catalog.PutEntry(c.ctx, c.Actor, getEventTypeName(c), in)
			if change.IsCreated {
				c.markCreated()
			}
			return change.Entry, err
		})
	register(a, operation{route: "GET " + one, id: "getEventType", summary: "Read an event type, with a key to all sites"},
		func(c requestContext, _ empty) (catalog.Entry, error) {
			return a.Store.Catalog.GetEntry(c.ctx, getEventTypeName(c))
		})
	register(a, operation{route: "DELETE " + one, id: "deleteEventType", summary: "Remove an event type, with a key to all sites", status: http.StatusNoContent},
		func(c requestContext, _ empty) (empty, error) {
			return empty{}, a.Store.Catalog.DeleteEntry(c.ctx, c.Actor, getEventTypeName(c))
		})
	a.registerRaw(operation{
		route: "POST " + all + "/import", id: "importEventTypes", summary: "Import the webhooks of an OpenAPI 3.1 document, in JSON or YAML, with a key to all sites",
		status: http.StatusOK, query: typeOf[importQuery](), body: typeOf[openAPIDocument](), response: typeOf[catalog.ImportResult](),
	}, a.importEventTypes)
}

// getEventTypeName decodes the path parameter, which Echo leaves encoded if the path has %2F.
func getEventTypeName(c requestContext) string {
	name, _ := url.PathUnescape(c.Param("name")) // an invalid encoding yields "", which is no name
	return name
}

func (a *api) importEventTypes(c requestContext) error {
	query, err := readQuery[importQuery](c)
	if err != nil {
		return err
	}
	document, permit, err := a.bodyLimiter.readBody(c, documentLimit)
	defer permit.Release()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.ctx, bulkTimeout)
	defer cancel()
	result, err := a.Store.Catalog.ImportOpenAPI(ctx, c.Actor, document, query.DryRun)
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, result)
}
