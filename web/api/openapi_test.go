package api_test

import (
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// spec is the OpenAPI document, as decoded by a client.
type spec struct {
	OpenAPI    string
	Paths      map[string]map[string]operationObject
	Components struct{ Schemas map[string]*jsonschema.Schema }
	// routes finds the path that describes a request.
	routes *http.ServeMux
}

type operationObject struct {
	OperationID string
	Parameters  []struct{ Name, In string }
	RequestBody described
	Responses   map[string]described
}

type described struct {
	Content map[string]struct{ Schema *jsonschema.Schema }
}

func fetchSpec(t *testing.T, origin string) *spec {
	response, err := httpClient.Get(origin + "/api/v1/openapi.json")
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)

	s := &spec{routes: http.NewServeMux()}
	require.NoError(t, json.Unmarshal([]byte(strings.ReplaceAll(string(text), "#/components/schemas/", "#/$defs/")), s))
	for path, calls := range s.Paths {
		for method := range calls {
			s.routes.Handle(strings.ToUpper(method)+" "+path, http.NotFoundHandler())
		}
	}
	return s
}

func (s *spec) findOperation(request *http.Request) operationObject {
	_, pattern := s.routes.Handler(request)
	method, path, _ := strings.Cut(pattern, " ")
	return s.Paths[path][strings.ToLower(method)]
}

func (s *spec) checkResponse(t *testing.T, request *http.Request, r apiResponse) {
	t.Helper()
	call := s.findOperation(request)
	if call.OperationID == "" {
		require.GreaterOrEqual(t, r.status, 400, "%s works, but is not described", request.URL.Path)
		call = s.Paths["/api/v1/sites"]["get"]
	}
	status := strconv.Itoa(r.status)
	if r.status >= 400 {
		status = "default"
	}
	require.Contains(t, call.Responses, status)
	content := call.Responses[status].Content
	if len(content) == 0 {
		require.Empty(t, r.body)
		return
	}
	mediaType, _, _ := mime.ParseMediaType(r.header.Get("Content-Type"))
	require.Contains(t, content, mediaType, r.body)
	if strings.HasSuffix(mediaType, "json") {
		require.NoError(t, s.validate(content[mediaType].Schema, r.body), "%.500s", r.body)
	}
}

// resolvers holds one function for each reference. Resolving is slow, and every test has the same document.
var resolvers sync.Map

func (s *spec) validate(schema *jsonschema.Schema, text string) error {
	resolve, _ := resolvers.LoadOrStore(schema.Ref, sync.OnceValues(func() (*jsonschema.Resolved, error) {
		return (&jsonschema.Schema{Ref: schema.Ref, Defs: s.Components.Schemas}).Resolve(nil)
	}))
	resolved, err := resolve.(func() (*jsonschema.Resolved, error))()
	if err != nil {
		return err
	}
	var value any
	// 1e400, which one test sends as data, overflows float64.
	if err := json.Unmarshal([]byte(strings.ReplaceAll(text, ":1e400", ":1")), &value); err != nil {
		return err
	}
	return resolved.Validate(value)
}

func TestOpenAPI_SchemasAreStrict(t *testing.T) {
	t.Parallel()
	s := startApp(t).spec
	assert.Equal(t, "3.1.0", s.OpenAPI)

	emit := s.Paths["/api/v1/sites/{site}/events"]["post"]
	assert.Equal(t, []struct{ Name, In string }{{"site", "path"}, {"Idempotency-Key", "header"}, {"traceparent", "header"}, {"wait", "query"}}, emit.Parameters)
	receipt := emit.Responses["202"].Content["application/json"].Schema
	require.NoError(t, s.validate(receipt, `{"id":"a","deliveries":1}`))
	for _, invalid := range []string{`{"id":"a"}`, `{"id":"a","deliveries":"1"}`, `{"id":"a","deliveries":1,"more":1}`} {
		assert.Error(t, s.validate(receipt, invalid), invalid)
	}
	assert.NotContains(t, s.Components.Schemas["Receiver"].Properties, "secret")
}

func TestOpenAPI_RequiresReceiverURLOnlyOnCreation(t *testing.T) {
	t.Parallel()
	s := startApp(t).spec
	const path, body = "/api/v1/sites/{site}/receivers", `{"description":"a"}`
	require.Error(t, s.validate(s.Paths[path]["post"].RequestBody.Content["application/json"].Schema, body))
	require.NoError(t, s.validate(s.Paths[path+"/external/{external_id}"]["put"].RequestBody.Content["application/json"].Schema, body))
}
