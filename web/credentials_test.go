package web_test

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/modeltest"
	"postern/web/webtest"
)

// markerCaller is someone who requests every route.
type markerCaller struct {
	name        string
	client      *webtest.Client
	mayReadURLs bool
}

var (
	// originOnlyRoutes show no full URL even to an admin.
	originOnlyRoutes = regexp.MustCompile(`/(audit|trouble|health|check)$`)
	// destructiveRoutes run last, because they remove what other routes show.
	destructiveRoutes = regexp.MustCompile(`^DELETE |/(delete|remove|revoke|clear|disable|finish|finish-rotation|discard|discard-secret|rotate|sign-out)$`)
	collectionPattern = regexp.MustCompile(`([\w-]+)/:id`)
	routeParameter    = regexp.MustCompile(`:\w+|\*`)
)

func TestRoutes_CredentialsAppearOnlyWhereIntended(t *testing.T) {
	t.Parallel()
	f := newMarkerFixture(t)
	callers := f.createCallers()
	var reads, writes, deletions []*echo.Route
	for _, route := range f.Handler.(*echo.Echo).Routes() {
		switch {
		case route.Method == http.MethodGet:
			reads = append(reads, route)
		case destructiveRoutes.MatchString(route.Method + " " + route.Path):
			deletions = append(deletions, route)
		default:
			writes = append(writes, route)
		}
	}

	routesWithURL := map[string][]string{}
	for _, caller := range callers {
		routesWithURL[caller.name] = f.requestRoutes(caller, reads)
	}
	for _, caller := range callers {
		f.requestRoutes(caller, writes)
	}
	f.stopScheduler() // a response to a request in flight could repeat a secret that is discarded below
	// With the origin alone, a search must not confirm a guess of the rest.
	search, receiverID := f.Path("/receivers?find="+pathMarker), f.idsByCollection["receivers"][0]
	assert.NotContains(t, f.SignInAs(models.Operator).Get(search).Body, receiverID)
	assert.Contains(t, f.SignInAs(models.Admin).Get(search).Body, receiverID)
	for _, caller := range callers {
		f.requestRoutes(caller, deletions)
	}
	assert.Zero(t, f.db.CountRows("receivers WHERE deleted_at IS NULL"))
	f.requestRoutes(markerCaller{"operator after the deletions", f.SignInAs(models.Operator), false}, reads)

	for _, name := range []string{"admin", "admin guest", "owner"} {
		assert.Subset(t, routesWithURL[name], []string{
			"/receivers", "/editor", "/history", "/delivery", "/dead-letters", "/dead-letters/export", "/receivers/:id/recover",
		}, name)
	}
	assert.Subset(t, routesWithURL["manage key"], []string{
		"/receivers", "/receivers/:id", "/deliveries", "/deliveries/:id", "/dead-letters", "/dead-letters/:id", "/dead-letters/export",
		"/recoveries", "/recoveries/:id",
	})

	// The dump includes the audit and the system events.
	dump := modeltest.DumpDatabase(t, f.DatabaseURL)
	for _, expected := range []string{"echo ****,****,****,****", "Its redirect to http://127.0.0.1:", `","url":"http://127.0.0.1:`, "not valid HTTP"} {
		assert.True(t, strings.Contains(dump, expected), "the dump lacks %q", expected)
	}
	f.checkOutput("the dump", dump, false)
	require.Contains(t, f.readLog(), "receiver disabled")
	f.checkOutput("the log", f.readLog(), false)
}

// createCallers returns the callers in ascending order of privilege.
func (f *markerFixture) createCallers() []markerCaller {
	owner := f.SignInOwner()
	createKeyClient := func(scope auth.Scope) *webtest.Client {
		client, key := f.NewClient(), f.CreateKey(scope)
		client.Header.Set("Authorization", "Bearer "+key)
		f.markers[strings.TrimPrefix(key, "postern_")] = "API key"
		return client
	}
	callers := []markerCaller{{"signed out", f.NewClient(), false}, {"emit key", createKeyClient(auth.ScopeEmit), false}}
	callers = append(callers, markerCaller{"observer", f.SignInObserver(), false})
	for _, role := range models.Roles {
		callers = append(callers,
			markerCaller{string(role) + " guest", f.SignInAs(role), role == models.Admin},
			markerCaller{string(role), f.SignInMember(f.Site, role, string(role)+"@example.com"), role == models.Admin})
	}
	for _, cookie := range owner.Cookies() {
		if strings.Contains(cookie.Name, "sign_in") || strings.Contains(cookie.Name, "session") {
			f.markers[cookie.Value] = "session token"
		}
	}
	return append(callers, markerCaller{"manage key", createKeyClient(auth.ScopeManage), true}, markerCaller{"owner", owner, true})
}

// requestRoutes checks each response, and returns the routes, relative to the site, that showed a full URL.
func (f *markerFixture) requestRoutes(caller markerCaller, routes []*echo.Route) (routesWithURL []string) {
	isSignOut := func(route *echo.Route) int { return strings.Count(route.Path, "/sign-out") }
	slices.SortFunc(routes, func(a, b *echo.Route) int { return cmp.Or(isSignOut(a)-isSignOut(b), cmp.Compare(a.Path, b.Path)) })
	for _, route := range routes {
		for _, path := range f.listPaths(route) {
			response := caller.client.Do(route.Method, path, url.Values{})
			source := fmt.Sprintf("%s %s as %s", route.Method, path, caller.name)
			assert.Less(f.t, response.Status, http.StatusInternalServerError, source)
			f.checkOutput(source, fmt.Sprint(response.Header, response.Body), caller.mayReadURLs && !originOnlyRoutes.MatchString(route.Path))
			if strings.Contains(response.Body, pathMarker+"?sig="+queryMarker) {
				_, relativePath, _ := strings.Cut(strings.Replace(route.Path, "/settings/integrations/webhooks", "", 1), ":site")
				routesWithURL = append(routesWithURL, relativePath)
			}
		}
	}
	return routesWithURL
}

// listPaths returns the route's paths for every id of the fixture, with the query parameters that select what a page shows.
func (f *markerFixture) listPaths(route *echo.Route) (paths []string) {
	site := f.Site.Slug
	if strings.HasSuffix(route.Path, ":site/delete") || route.Method == http.MethodDelete && strings.HasSuffix(route.Path, ":site") {
		site = "missing"
	}
	ids, isAPI := []string{"0"}, strings.HasPrefix(route.Path, "/api/")
	if match := collectionPattern.FindStringSubmatch(route.Path); match != nil && f.idsByCollection[match[1]] != nil {
		ids = f.idsByCollection[match[1]]
	}
	for _, id := range ids {
		path := routeParameter.ReplaceAllString(strings.Replace(route.Path, ":site", site, 1), id)
		paths = append(paths, path)
		switch {
		case strings.HasSuffix(path, "/export"):
			paths = append(paths, path+"?format=csv")
		case strings.HasSuffix(path, "/recover"):
			paths = append(paths, path+"?count=1&kind=resend")
		case strings.HasSuffix(path, "/dead-letters/replay") && !isAPI:
			paths = append(paths, path+"?only="+strings.Join(f.idsByCollection["deliveries"], "&only="))
		case len(ids) == 1 && !isAPI && route.Method == http.MethodGet && strings.Contains(route.Path, ":site"):
			deliveryIDs := f.idsByCollection["deliveries"]
			for i, receiverID := range f.idsByCollection["receivers"] {
				paths = append(paths, path+"?edit="+receiverID+"&delivery="+deliveryIDs[i%len(deliveryIDs)])
			}
		}
	}
	return paths
}

// checkOutput looks for the first half of each marker, to find truncated ones too, as text and as a bytea value.
func (f *markerFixture) checkOutput(source, output string, mayContainURLs bool) {
	for marker, kind := range f.markers {
		if kind == "URL" && mayContainURLs {
			continue
		}
		prefix := marker[:max(len(marker)/2, 12)]
		for _, encoded := range []string{prefix, hex.EncodeToString([]byte(prefix))} {
			if index := strings.Index(output, encoded); index >= 0 {
				f.t.Errorf("%s contains a credential (%s): %q", source, kind, output[max(0, index-80):index+len(encoded)])
			}
		}
	}
}
