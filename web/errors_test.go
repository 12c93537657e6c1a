package web_test

import (
	"log/slog"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/static"
	"postern/web"
	"postern/web/webtest"
)

// executeSQL runs SQL on a connection that stays open until the test ends.
func executeSQL(t *testing.T, app *webtest.App, statements string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), app.DatabaseURL)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	_, err = conn.Exec(t.Context(), statements)
	require.NoError(t, err)
}

func TestHandleError_MatchesFormatToClient(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	admin := app.SignInAdmin()
	for name, test := range map[string]struct {
		response          webtest.Response
		status            int
		contentType, text string
	}{
		"program":    {admin.Get("/api/nothing"), 404, "application/problem+json", `"status":404`},
		"browser":    {admin.Get("/nothing"), 404, "text/html", "There is no page at this address."},
		"htmx":       {app.NewClient().WithHTMX().Get(app.Path("/audit")), 401, "text/html", "data-sign-in"},
		"bad cursor": {admin.Get(app.Path("/audit?cursor=x")), 422, "text/html", "cursor is invalid"},
		"bad query":  {admin.Get(app.Path("/audit?cursor=%zz")), 400, "text/html", "could not be read"},
		"bad text":   {admin.Post(app.Path("/keys"), "name", "a\x1b[2J", "scope", "emit"), 422, "text/html", "control characters"},
		"large form": {admin.Post("/sign-in", "email", strings.Repeat("a", 65<<10)), 413, "text/html", "64 KiB"},
	} {
		assert.Equal(t, test.status, test.response.Status, name)
		assert.Contains(t, test.response.Header.Get("Content-Type"), test.contentType, name)
		assert.Contains(t, test.response.Body, test.text, name)
	}
}

func TestHandleError_LogsInternalErrorWithoutToken(t *testing.T) {
	t.Parallel()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	app := webtest.New(t, func(config *web.Config) { config.Log = slog.New(slog.NewTextHandler(log, nil)) })
	link := createPortalPath(t, app)
	executeSQL(t, app, `DROP TABLE postern.one_time_links`)

	response := app.NewClient().Get(link)
	assert.Equal(t, http.StatusInternalServerError, response.Status)
	assert.NotContains(t, response.Body, "postern.one_time_links")
	logged, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	assert.Contains(t, string(logged), "postern.one_time_links")
	assert.NotContains(t, string(logged), path.Base(link))
}

func TestHandleError_DatabaseTimeoutOffersRetry(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	viewer := app.SignInAs(models.Viewer)
	assert.Equal(t, http.StatusOK, viewer.Get("/readyz").Status)
	executeSQL(t, app, `BEGIN; LOCK postern.audit_entries, postern.installation`)

	response := viewer.Get(app.Path("/audit"))
	assert.Equal(t, http.StatusServiceUnavailable, response.Status)
	assert.NotEmpty(t, response.Header.Get("Retry-After"))
	assert.Contains(t, response.Body, `href="`+app.Path("/audit")+`">Try again`)
	assert.Equal(t, http.StatusServiceUnavailable, viewer.Get("/readyz").Status)
	assert.Equal(t, http.StatusOK, viewer.Get("/healthz").Status)
}

func TestStaticFiles_CachedOnlyForCurrentVersion(t *testing.T) {
	t.Parallel()
	client := webtest.New(t).NewClient()
	assert.Contains(t, client.Get(static.URL("css/base.css")).Header.Get("Cache-Control"), "immutable")
	older := client.Get("/static/older/css/base.css")
	assert.Equal(t, http.StatusOK, older.Status)
	assert.Equal(t, "no-store", older.Header.Get("Cache-Control"))
	for _, name := range []string{"", "css/", "static.go", "missing.css"} {
		assert.Equal(t, http.StatusNotFound, client.Get(static.URL(name)).Status, name)
	}
}
