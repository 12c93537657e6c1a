package api

import (
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"postern/models/idempotency"
	"postern/web/problem"
)

// document is the part of OpenAPI 3.1 that describes this API.
type document struct {
	OpenAPI string `json:"openapi"`
	Info    struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	} `json:"info"`
	Servers    []server                              `json:"servers"`
	Security   []map[string][]string                 `json:"security"`
	Paths      map[string]map[string]operationObject `json:"paths"`
	Components struct {
		Schemas         schemas                   `json:"schemas"`
		SecuritySchemes map[string]securityScheme `json:"securitySchemes"`
	} `json:"components"`
}

type server struct {
	URL string `json:"url"`
}

type securityScheme struct {
	Type   string `json:"type"`
	Scheme string `json:"scheme"`
}

type operationObject struct {
	OperationID string                `json:"operationId"`
	Summary     string                `json:"summary"`
	Parameters  []parameter           `json:"parameters,omitempty"`
	RequestBody *message              `json:"requestBody,omitempty"`
	Responses   map[string]message    `json:"responses"`
	Security    []map[string][]string `json:"security,omitempty"`
}

type parameter struct {
	Name        string             `json:"name"`
	In          string             `json:"in"`
	Description string             `json:"description,omitempty"`
	Required    bool               `json:"required,omitempty"`
	Schema      *jsonschema.Schema `json:"schema"`
}

// message is a request body or a response.
type message struct {
	Description string           `json:"description,omitempty"`
	Required    bool             `json:"required,omitempty"`
	Content     map[string]media `json:"content,omitempty"`
}

type media struct {
	Schema *jsonschema.Schema `json:"schema"`
}

func newDocument(operations []operation) *document {
	d := &document{OpenAPI: "3.1.0", Security: []map[string][]string{{"key": {}}}, Paths: map[string]map[string]operationObject{}}
	d.Info.Title, d.Info.Version = "Postern", "1"
	d.Components.Schemas = schemas{}
	d.Components.SecuritySchemes = map[string]securityScheme{"key": {Type: "http", Scheme: "bearer"}, "pollToken": {Type: "http", Scheme: "bearer"}}
	for _, op := range operations {
		d.addOperation(op)
	}
	return d
}

// withServer returns a copy of d whose paths are relative to baseURL.
func (d document) withServer(baseURL string) document {
	d.Servers = []server{{baseURL}}
	return d
}

var pathParameter = regexp.MustCompile(`:(\w+)`)

func (d *document) addOperation(op operation) {
	method, path, _ := strings.Cut(op.route, " ")
	described := operationObject{OperationID: op.id, Summary: op.summary, Parameters: d.buildParameters(path, op), Responses: d.buildResponses(op)}
	if op.body != nil {
		described.RequestBody = &message{Content: d.buildContent("application/json", op.body), Required: !op.bodyOptional}
	}
	if op.usesPollToken {
		described.Security = []map[string][]string{{"pollToken": {}}}
	}
	path = basePath + pathParameter.ReplaceAllString(path, "{$1}")
	if d.Paths[path] == nil {
		d.Paths[path] = map[string]operationObject{}
	}
	d.Paths[path][strings.ToLower(method)] = described
}

func (d *document) buildParameters(path string, op operation) (all []parameter) {
	for _, match := range pathParameter.FindAllStringSubmatch(path, -1) {
		all = append(all, parameter{Name: match[1], In: "path", Required: true, Schema: newStringSchema("")})
	}
	if op.emits || op.creates {
		all = append(all, parameter{Name: idempotency.Header, In: "header", Schema: newStringSchema(""), Description: "Makes it safe to repeat the call."})
	}
	if op.emits {
		all = append(all, parameter{Name: "traceparent", In: "header", Schema: newStringSchema(""), Description: "A W3C trace context, which the deliveries continue. An invalid one is ignored."})
	}
	if op.query != nil {
		query := d.Components.Schemas.deriveSchema(op.query)
		for _, name := range query.PropertyOrder {
			schema := query.Properties[name]
			removeNull(schema) // a query has only text
			all = append(all, parameter{Name: name, In: "query", Schema: schema, Description: schema.Description, Required: slices.Contains(query.Required, name)})
		}
	}
	return all
}

func (d *document) buildResponses(op operation) map[string]message {
	success := message{Description: http.StatusText(op.status), Content: map[string]media{}}
	if op.response != nil {
		success.Content = d.buildContent("application/json", op.response)
	}
	for _, mediaType := range op.mediaTypes {
		success.Content[mediaType] = media{newStringSchema("")}
	}
	all := map[string]message{
		strconv.Itoa(op.status): success,
		"default":               {Description: "A problem", Content: d.buildContent("application/problem+json", typeOf[problem.Problem]())},
	}
	if op.upserts {
		all["201"] = message{Description: http.StatusText(http.StatusCreated), Content: success.Content}
	}
	if op.dryRunResponse != nil {
		all["200"] = message{Description: "The result of a dry run", Content: d.buildContent("application/json", op.dryRunResponse)}
	}
	if op.emits {
		all["200"] = message{Description: "The idempotency key was used before: this is the original response", Content: success.Content}
	}
	return all
}

func (d *document) buildContent(mediaType string, t reflect.Type) map[string]media {
	return map[string]media{mediaType: {d.Components.Schemas.addComponent(t)}}
}
