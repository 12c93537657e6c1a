package api_test

import (
	"context"
	"io"
	"net/http"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/testsupport"
	"postern/web/webtest"
)

func connect(t *testing.T, databaseURL string) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), databaseURL)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

var outageRequests = map[string]string{"POST /events": smallEvent, "POST /events/batch": buildBatch(2, smallEvent), "GET /receivers": ""}

func TestOutage_Returns503UntilDatabaseRecovers(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	c := newClient(t, app)
	begin, end := app.PrepareOutage()
	c.call("POST /events", smallEvent).requireStatus(202)

	begin()
	for route, body := range outageRequests {
		assert.NotEmpty(t, c.call(route, body).requireStatus(503).header.Get("Retry-After"))
	}
	c.call("GET /dead-letters/export", "").requireStatus(503)
	end()
	testsupport.WaitUntil(t, "an accepted event", func() bool { return c.call("POST /events", smallEvent).status == 202 })
}

func TestOutage_BlockedDatabaseReturns503(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	c := newClient(t, app)
	_, err := connect(t, app.DatabaseURL).Exec(t.Context(), `BEGIN; LOCK postern.events, postern.receivers`)
	require.NoError(t, err)

	var all sync.WaitGroup
	for route, body := range outageRequests {
		all.Go(func() { assert.Equal(t, 503, c.call(route, body).status, route) })
	}
	all.Wait()
}

// writeHook calls beforeWrite before each Write.
type writeHook struct {
	http.ResponseWriter
	beforeWrite func()
}

func (w writeHook) Write(p []byte) (int, error) {
	w.beforeWrite()
	return w.ResponseWriter.Write(p)
}

func (w writeHook) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestOutage_AbortsExport(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	app.RunScheduler()
	c := newClient(t, app)
	c.addReceiver(newReceiverServer(t, http.StatusBadRequest).URL, "")
	c.call("POST /events/batch?wait=30", buildBatch(5, buildEvent(1<<20))).requireStatus(202) // more than one export page
	begin, _ := app.PrepareOutage()
	app.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(writeHook{w, sync.OnceFunc(begin)}, r)
	})

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, app.URL+mainSite+"/dead-letters/export", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+c.key)
	response, err := httpClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	assert.Equal(t, http.StatusOK, response.StatusCode)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}
