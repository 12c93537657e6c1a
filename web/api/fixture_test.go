package api_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/dbtest"
	"postern/models/modeltest"
	"postern/models/stores"
	"postern/models/testsupport"
	"postern/web/webtest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

const (
	mainSite   = "/api/v1/sites/main"
	smallEvent = `{"event":"content.published","data":{"instance_id":"a1"}}`
)

// client sends requests to a running Postern, and validates every response against its OpenAPI document.
type client struct {
	t      *testing.T
	origin string
	store  *stores.Stores
	site   models.Site
	key    string
	header http.Header
	spec   *spec
}

func startApp(t *testing.T) client {
	app := webtest.New(t)
	app.RunScheduler()
	return newClient(t, app)
}

func newClient(t *testing.T, app *webtest.App) client {
	return client{t: t, origin: app.URL, store: app.Store, site: app.Site, key: app.CreateKey(auth.ScopeManage), spec: fetchSpec(t, app.URL)}
}

// httpClient avoids the default transport, whose idle connections httptest.Server.Close closes.
var httpClient = &http.Client{Transport: &http.Transport{}}

func (c client) withTest(t *testing.T) client {
	c.t = t
	return c
}

func (c client) withKey(key string) client {
	c.key = key
	return c
}

func (c client) withHeader(name, value string) client {
	c.header = http.Header{name: {value}}
	return c
}

func (c client) newKey(site models.Site, scope auth.Scope) string {
	key, err := c.store.Auth.CreateKey(c.t.Context(), site, modeltest.Actor, "", scope)
	require.NoError(c.t, err)
	return key.Token
}

func (c client) newAllSitesKey(scope auth.Scope) string {
	key, err := c.store.Auth.CreateAllSitesKey(c.t.Context(), modeltest.Actor, "", scope)
	require.NoError(c.t, err)
	return key.Token
}

// call sends a request to a route such as "GET /receivers". A path that does not start with /api is relative to the
// site main.
func (c client) call(route, body string) apiResponse {
	c.t.Helper()
	return c.send(route, strings.NewReader(body))
}

func (c client) send(route string, body io.Reader) apiResponse {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	if !strings.HasPrefix(path, "/api") {
		path = mainSite + path
	}
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.origin+path, body)
	require.NoError(c.t, err)
	if c.header != nil {
		request.Header = c.header.Clone()
	}
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	response, err := httpClient.Do(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	r := apiResponse{t: c.t, status: response.StatusCode, header: response.Header, body: string(text)}
	c.spec.checkResponse(c.t, request, r)
	return r
}

func (c client) get(path string) apiResponse {
	c.t.Helper()
	return c.call("GET "+path, "").requireStatus(http.StatusOK)
}

// waitForField polls path until the response has the expected value at fieldPath.
func (c client) waitForField(path, fieldPath, expected string) {
	c.t.Helper()
	testsupport.WaitUntil(c.t, fmt.Sprintf("%s = %s in %s", fieldPath, expected, path), func() bool { return c.get(path).getField(fieldPath) == expected })
}

// addReceiver returns the new receiver's ID. fields holds extra JSON members, each preceded by a comma.
func (c client) addReceiver(url, fields string) string {
	c.t.Helper()
	return c.call("POST /receivers", fmt.Sprintf(`{"url":%q%s}`, url, fields)).requireStatus(http.StatusCreated).getField("id")
}

// emitAndWait emits an event and waits for its deliveries to finish.
func (c client) emitAndWait(event string) apiResponse {
	c.t.Helper()
	return c.call("POST /events?wait=30", event).requireStatus(http.StatusAccepted)
}

type apiResponse struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

func (r apiResponse) requireStatus(status int) apiResponse {
	r.t.Helper()
	require.Equal(r.t, status, r.status, "%.500s", r.body)
	return r
}

func (r apiResponse) requireProblem(status int, field, words string) {
	r.t.Helper()
	require.Equal(r.t, field, r.requireStatus(status).getField("field"), r.body)
	require.Contains(r.t, r.getField("detail"), words)
}

// getField returns the value at a path such as "items.0.id", where # is an array's length, or "" if there is none.
func (r apiResponse) getField(fieldPath string) string {
	value := json.RawMessage(r.body)
	for step := range strings.SplitSeq(fieldPath, ".") {
		var list []json.RawMessage
		var object map[string]json.RawMessage
		if json.Unmarshal(value, &list) != nil {
			_ = json.Unmarshal(value, &object)
		}
		value = object[step]
		if index, err := strconv.Atoi(step); err == nil && index < len(list) {
			value = list[index]
		} else if step == "#" && list != nil {
			return strconv.Itoa(len(list))
		}
	}
	var text string
	if string(value) == "null" || json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

func newReceiverServer(t *testing.T, status int) *testsupport.RecordingReceiver {
	server := testsupport.NewRecordingReceiver(t, testsupport.RespondWithStatus(status))
	server.URL += "/hook" // so that the full URL differs from its origin
	return server
}
