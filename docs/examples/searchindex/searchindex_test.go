package main

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/contract"
	"postern/models/dbtest"
)

const secret = "a-secret-for-the-search-index"

func TestMain(m *testing.M) { dbtest.Main(m) }

// fixture is the example, and a CMS whose entries the test controls.
type fixture struct {
	t       *testing.T
	index   index
	handler http.Handler
	cms     *httptest.Server
	dbURL   string

	mu     sync.Mutex
	public map[string]entry
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, dbURL: dbtest.URL(t)}
	mux := http.NewServeMux()
	mux.HandleFunc("/entries", func(w http.ResponseWriter, _ *http.Request) {
		assert.NoError(t, json.NewEncoder(w).Encode(slices.Collect(maps.Values(f.getEntries()))))
	})
	mux.HandleFunc("/entries/{id}", func(w http.ResponseWriter, r *http.Request) {
		if e, found := f.getEntries()[r.PathValue("id")]; found {
			assert.NoError(t, json.NewEncoder(w).Encode(e))
		} else {
			http.NotFound(w, r)
		}
	})
	f.cms = httptest.NewServer(mux)
	t.Cleanup(f.cms.Close)

	db, err := sql.Open("pgx", f.dbURL)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	f.index, err = openIndex(t.Context(), db, cms{url: f.cms.URL})
	require.NoError(t, err)
	f.handler, err = newRouter(f.index, "main", secret)
	require.NoError(t, err)
	return f
}

func (f *fixture) getEntries() map[string]entry {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.public
}

// setEntries replaces the CMS's entries.
func (f *fixture) setEntries(entries ...entry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.public = map[string]entry{}
	for _, e := range entries {
		f.public[e.ID] = e
	}
}

func (f *fixture) deliver(id, event, data string) int {
	m := contract.Message{EventID: id, Site: "main", Event: event, OccurredAt: time.Now(), Data: []byte(data)}
	body := contract.Deewan.Body(m)
	request := httptest.NewRequest(http.MethodPost, "/webhooks", bytes.NewReader(body))
	for _, header := range contract.Deewan.Headers(m, body, [][]byte{[]byte(secret)}, time.Now()) {
		request.Header.Set(header.Name, header.Value)
	}
	response := httptest.NewRecorder()
	f.handler.ServeHTTP(response, request)
	return response.Code
}

func (f *fixture) search(word string) (ids []string) {
	response := httptest.NewRecorder()
	f.handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/search?q="+word, nil))
	require.NoError(f.t, json.Unmarshal(response.Body.Bytes(), &ids))
	return ids
}

func TestHandleEvent_UpsertsAndDeletes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const a1 = `{"instance_id":"a1"}`

	f.setEntries(entry{"a1", "green tea"})
	require.Equal(t, 204, f.deliver("e1", "content.published", a1))
	assert.Equal(t, []string{"a1"}, f.search("green"))

	f.setEntries(entry{"a1", "black tea"}, entry{"a2", "black coffee"})
	require.Equal(t, 204, f.deliver("e2", "release.applied", `{"instance_ids":["a1","a2"]}`))
	assert.Empty(t, f.search("green"))
	assert.Equal(t, []string{"a1", "a2"}, f.search("black"))

	f.setEntries(entry{"a2", "black coffee"})
	require.Equal(t, 204, f.deliver("e4", "content.unpublished", a1))
	assert.Equal(t, []string{"a2"}, f.search("black"))

	require.Equal(t, 204, f.deliver("e3", "content.published", a1))
	assert.Equal(t, []string{"a2"}, f.search("black"), "a late event brings nothing back")

	assert.Equal(t, 422, f.deliver("e5", "content.published", `{}`))
}

func TestRun_RebuildsIndex(t *testing.T) {
	f := newFixture(t)
	t.Setenv("DATABASE_URL", f.dbURL)
	t.Setenv("CMS_URL", f.cms.URL)
	f.setEntries(entry{"a1", "tea"})
	require.NoError(t, f.index.rebuild(t.Context()))
	require.Equal(t, []string{"a1"}, f.search("tea"))

	f.setEntries(entry{"a2", "tea"}, entry{"a3", "tea"})
	require.NoError(t, run(t.Context(), []string{"-rebuild"}))
	assert.Equal(t, []string{"a2", "a3"}, f.search("tea"))
}

func TestIndex_UnchangedDuringCMSOutage(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.setEntries(entry{"a1", "tea"})
	require.NoError(t, f.index.rebuild(t.Context()))
	f.cms.Close()

	assert.Equal(t, 500, f.deliver("e1", "content.updated", `{"instance_id":"a1"}`))
	require.Error(t, f.index.rebuild(t.Context()))
	assert.Equal(t, []string{"a1"}, f.search("tea"))
}
