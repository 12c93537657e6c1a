package api

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"postern/models"
	"postern/models/sitelimit"
)

var (
	bodyOptions  = json.RejectUnknownMembers(true)
	queryOptions = json.JoinOptions(bodyOptions, json.StringifyNumbers(true), json.WithUnmarshalers(json.UnmarshalFromFunc(parseBool)))
)

// readInput reads the query of a GET, and the body of any other request.
func readInput[In any](a *api, c requestContext) (input In, permit sitelimit.Permit, err error) {
	if c.Request().Method == http.MethodGet {
		input, err = readQuery[In](c)
		return input, permit, err
	}
	if _, err := readQuery[empty](c); err != nil {
		return input, permit, err
	}
	return readBody[In](a, c, defaultBodyLimit)
}

func readBody[In any](a *api, c requestContext, limit bodyLimit) (input In, permit sitelimit.Permit, err error) {
	body, permit, err := a.bodyLimiter.readBody(c, limit)
	if err == nil {
		input, err = decode[In](body, c.Site, bodyOptions)
	}
	return input, permit, err
}

// readQuery reads the parameters as a JSON object of strings, so that they get the checks and messages of a body.
func readQuery[In any](c requestContext) (input In, err error) {
	if c.Request().URL.RawQuery == "" {
		return input, nil
	}
	query, err := url.ParseQuery(c.Request().URL.RawQuery)
	if err != nil {
		return input, models.NewError(models.Malformed, "malformed_query", "The query cannot be read: %s.", err)
	}
	parameters := map[string]string{}
	for name, values := range query {
		if len(values) > 1 {
			return input, models.InvalidField(truncateName(name), "duplicate_field", "%q is given twice.", truncateName(name))
		}
		if value := strings.TrimSpace(values[0]); value != "" {
			parameters[name] = value
		}
	}
	object, err := json.Marshal(parameters, json.Deterministic(true))
	if err != nil {
		return input, models.NewError(models.Malformed, "query_not_utf8", "The query is not valid UTF-8.")
	}
	return decode[In](object, c.Site, queryOptions)
}

func parseBool(decoder *jsontext.Decoder, value *bool) error {
	token, err := decoder.ReadToken()
	if err == nil {
		*value, err = strconv.ParseBool(strings.ToLower(token.String()))
	}
	return err
}

// decode parses a JSON object, whose site fields must match site. An empty body is valid only if every field is
// optional.
func decode[In any](body []byte, site models.Site, options json.Options) (In, error) {
	var object struct {
		siteFields
		Input In `json:",embed"`
	}
	if body = bytes.TrimPrefix(body, []byte("\ufeff")); len(body) == 0 && !hasRequiredField(reflect.TypeFor[In]()) {
		return object.Input, nil
	}
	if err := json.Unmarshal(body, &object, options); err != nil {
		return object.Input, toDecodeError(err, body)
	}
	return object.Input, object.checkSite(site)
}

// hasRequiredField applies the rule of the OpenAPI document: a field without omitempty or omitzero is required.
func hasRequiredField(input reflect.Type) bool {
	return slices.ContainsFunc(reflect.VisibleFields(input), func(field reflect.StructField) bool {
		tag := field.Tag.Get("json")
		return !field.Anonymous && field.IsExported() && tag != "-" && !strings.Contains(tag, ",omit")
	})
}

// siteFields are the names that the contracts use for a site's slug.
type siteFields struct {
	Site     *string `json:"site,omitempty"`
	SiteID   *string `json:"site_id,omitempty"`
	TenantID *string `json:"tenant_id,omitempty"`
}

func (n siteFields) checkSite(site models.Site) error {
	checkField := func(field string, slug *string) error {
		if slug == nil || models.NormalizeSlug(*slug) == site.Slug {
			return nil
		}
		return models.NewError(models.Forbidden, "site_mismatch", "%s names another site than the path does: expected exactly %s.", field, site.Slug).WithField(field)
	}
	return cmp.Or(checkField("site", n.Site), checkField("site_id", n.SiteID), checkField("tenant_id", n.TenantID))
}

// idParam is a resource's ID in a query or a request body.
type idParam [16]byte

// UnmarshalText rejects the nil UUID, which a filter would treat as no condition.
func (r *idParam) UnmarshalText(text []byte) error {
	id, err := models.ParseID("id", string(text))
	if *r = idParam(id); err != nil || *r == (idParam{}) {
		return errors.New("invalid ID")
	}
	return nil
}

type paging struct {
	Cursor string `json:"cursor,omitempty" jsonschema:"The next value of the previous response."`
	Limit  int    `json:"limit,omitempty" jsonschema:"From 1 to 500. The default is 50."`
}

type period struct {
	Since string `json:"since,omitempty" jsonschema:"A date or a time, in UTC unless it names a zone."`
	Until string `json:"until,omitempty" jsonschema:"Like since. Exclusive."`
}

func (p period) parseBounds() (since, until time.Time, err error) {
	return models.ParsePeriod(p.Since, p.Until, "UTC")
}
