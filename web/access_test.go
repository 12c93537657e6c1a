package web_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/views"
	"postern/web/webtest"
)

var (
	nonPagePattern   = regexp.MustCompile(`^/(api/|static/|brand/|healthz$|readyz$|metrics$)`)
	parameterPattern = regexp.MustCompile(`:\w+`)
)

// listPageRoutes returns every registered page. A route's name is its access level.
func listPageRoutes(t *testing.T, app *webtest.App) []*echo.Route {
	routes := slices.DeleteFunc(app.Handler.(*echo.Echo).Routes(), func(r *echo.Route) bool { return nonPagePattern.MatchString(r.Path) })
	require.NotEmpty(t, routes)
	return routes
}

func isSiteRoute(route *echo.Route) bool {
	return strings.HasPrefix(route.Path, views.SitePath(":site", ""))
}

// buildPath returns the route's path with the site main, and a nonexistent ID for other parameters.
func buildPath(route *echo.Route) string {
	path := route.Path
	if isSiteRoute(route) {
		path = strings.Replace(path, ":site", "main", 1)
	}
	return parameterPattern.ReplaceAllString(path, "00000000-0000-7000-8000-000000000000")
}

func createSite(t *testing.T, app *webtest.App, slug string) models.Site {
	t.Helper()
	site, err := app.Store.Sites.CreateSite(t.Context(), modeltest.Actor, slug)
	require.NoError(t, err)
	return site
}

func TestRoutes_DeclareExpectedAccessLevel(t *testing.T) {
	t.Parallel()
	public := regexp.MustCompile(`^/(sign-in|sign-out|locale/:locale|(setup|invite|portal|sign-in)/:token|(setup|invite)/:token/oidc|oidc/(start|callback))$`)
	adminOnly := regexp.MustCompile(`/webhooks/(keys|members|invitations|guests|event-log|erasure)`)
	observable := regexp.MustCompile(`^/(usage|trouble|overview)`)
	for _, route := range listPageRoutes(t, webtest.New(t)) {
		allowedLevels := []string{"owner"}
		switch {
		case public.MatchString(route.Path):
			allowedLevels = []string{"public"}
		case route.Path == "/":
			allowedLevels = []string{"authenticated"}
		case route.Path == "/site-choices" || strings.HasPrefix(route.Path, "/account"):
			allowedLevels = []string{"account"}
		case observable.MatchString(route.Path) && route.Method == http.MethodGet:
			allowedLevels = []string{"observer"}
		case adminOnly.MatchString(route.Path):
			allowedLevels = []string{"member-admins"}
		case isSiteRoute(route) && route.Method == http.MethodGet:
			allowedLevels = []string{"viewer", "operator", "admin"}
		case isSiteRoute(route): // a viewer only reads
			allowedLevels = []string{"operator", "admin"}
		}
		assert.Contains(t, allowedLevels, route.Name, "%s %s", route.Method, route.Path)
	}
}

func TestRoutes_EnforceRoleAndSite(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	other := createSite(t, app, "other")
	callers := []struct {
		name         string
		client       *webtest.Client
		accessLevels string
	}{
		{"signed out", app.NewClient(), ""},
		{"owner", app.SignInOwner(), "authenticated account viewer operator admin member-admins observer owner"},
		{"observer", app.SignInObserver(), "authenticated account viewer observer"},
		{"viewer", app.SignInMember(app.Site, models.Viewer, "viewer@example.com"), "authenticated account viewer"},
		{"operator", app.SignInMember(app.Site, models.Operator, "operator@example.com"), "authenticated account viewer operator"},
		{"admin", app.SignInMember(app.Site, models.Admin, "admin@example.com"), "authenticated account viewer operator admin member-admins"},
		{"another site's admin", app.SignInMember(other, models.Admin, "other@example.com"), "authenticated account"},
		{"guest viewer", app.SignInAs(models.Viewer), "authenticated viewer"},
		{"guest operator", app.SignInAs(models.Operator), "authenticated viewer operator"},
		{"guest admin", app.SignInAs(models.Admin), "authenticated viewer operator admin"},
		{"another site's guest", app.SignInGuest(other, models.Admin, "other"), "authenticated"},
	}
	for _, route := range listPageRoutes(t, app) {
		if route.Name == "public" {
			continue
		}
		for _, caller := range callers {
			response := caller.client.WithHTMX().Do(route.Method, buildPath(route), nil)
			description := caller.name + ": " + route.Method + " " + route.Path
			accessLevels := strings.Fields(caller.accessLevels)
			switch {
			case slices.Contains(accessLevels, route.Name):
				assert.NotContains(t, []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusInternalServerError}, response.Status, description)
				assert.NotContains(t, response.Body, "not a member", description)
			case len(accessLevels) == 0:
				assert.Equal(t, http.StatusUnauthorized, response.Status, description)
			case isSiteRoute(route) && !slices.Contains(accessLevels, "viewer"):
				assert.Equal(t, http.StatusNotFound, response.Status, description)
				assert.Contains(t, response.Body, "not a member", description)
			default:
				assert.Equal(t, http.StatusForbidden, response.Status, description)
			}
		}
	}
}

func TestRoutes_RejectCrossOriginRequests(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	owner := app.SignInOwner()
	for _, header := range []http.Header{
		{"Sec-Fetch-Site": {"cross-site"}},
		{"Sec-Fetch-Site": {"same-site"}},
		{"Origin": {"https://elsewhere.example"}},
	} {
		owner.Header = header
		for _, route := range listPageRoutes(t, app) {
			response := owner.Do(route.Method, buildPath(route), nil)
			assert.Equal(t, route.Method != http.MethodGet, response.Status == http.StatusForbidden, "%s %s", route.Method, route.Path)
			assert.Contains(t, response.Header.Get("Content-Security-Policy"), "default-src 'none'")
			assert.NotContains(t, response.Header.Get("Content-Security-Policy"), "unsafe")
			assert.Equal(t, "no-store", response.Header.Get("Cache-Control"))
		}
	}
}
