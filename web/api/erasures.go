package api

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"

	"postern/models"
	"postern/models/erasure"
)

type erasureInput struct {
	DataField string     `json:"data_field" jsonschema:"A name or a path at any depth, such as email or user.id. $.id is the top level only, and * is any field."`
	DataValue scalarText `json:"data_value" jsonschema:"The whole value. Letter case counts."`
	DryRun    bool       `json:"dry_run,omitempty" jsonschema:"Only count the matches."`
}

// scalarText is a string, or the text of a number.
type scalarText string

func (s *scalarText) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '0' {
		return json.UnmarshalDecode(decoder, (*string)(s))
	}
	number, err := decoder.ReadValue()
	*s = scalarText(number)
	return err
}

func (a *api) mountErasures() {
	registerByID(a, "event", operation{route: "DELETE " + sitePath + "/events/:id/data", id: "eraseEvent", summary: "Erase an event's data", status: http.StatusNoContent},
		func(c requestContext, id models.ID, _ empty) (empty, error) {
			return empty{}, a.Store.Erasure.EraseEvent(c.ctx, c.Site, c.Actor, id)
		})
	for _, scope := range siteScopes {
		a.registerRaw(operation{
			route: "POST " + scope.path + "/events/erase", id: "startErasure" + scope.idSuffix, summary: "Erase the events that hold a value" + scope.summarySuffix,
			status: http.StatusAccepted, body: typeOf[erasureInput](), response: typeOf[erasure.Erasure](), dryRunResponse: typeOf[erasure.ErasureCount](),
		}, a.startErasure)
		register(a, operation{route: "GET " + scope.path + "/erasures", id: "listErasures" + scope.idSuffix, summary: "List erasures" + scope.summarySuffix},
			func(c requestContext, in paging) (models.Page[erasure.Erasure], error) {
				return a.Store.Erasure.ListErasures(c.ctx, c.Site, models.Paging(in))
			})
		registerByID(a, "erasure", operation{route: "GET " + scope.path + "/erasures/:id", id: "getErasure" + scope.idSuffix, summary: "Read the progress of an erasure" + scope.summarySuffix},
			func(c requestContext, id models.ID, _ empty) (erasure.Erasure, error) {
				return a.Store.Erasure.GetErasure(c.ctx, c.Site, id)
			})
	}
}

func (a *api) startErasure(c requestContext) error {
	input, permit, err := readInput[erasureInput](a, c)
	permit.Release()
	if err != nil {
		return err
	}
	criteria := erasure.Criteria{DataField: input.DataField, DataValue: string(input.DataValue)}
	if input.DryRun {
		ctx, cancel := context.WithTimeout(c.ctx, bulkTimeout)
		defer cancel()
		count, err := a.Store.Erasure.CountMatches(ctx, c.Site, criteria)
		if err != nil {
			return err
		}
		return writeJSON(c, http.StatusOK, count)
	}
	ctx, cancel := context.WithTimeout(c.ctx, defaultTimeout)
	defer cancel()
	started, err := a.Store.Erasure.StartErasure(ctx, c.Site, c.Actor, criteria)
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusAccepted, started)
}
