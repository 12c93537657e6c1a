package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/testsupport"
	"postern/views"
	"postern/web/receiver"
)

const (
	// upgradeSecret is valid for all three contracts of 0.1.0.
	upgradeSecret = "whsec_cG9zdGVybi1yZWxlYXNlLWR1bXAtc2VjcmV0"
	// upgradeData changes if it is parsed and encoded again.
	upgradeData = `{"z":9007199254740993,  "x":1.10,"instance_id":"<b>&/ ไทย Việt"}`
)

// withFirstRelease returns sh with the binary of 0.1.0, which .ci/run builds.
func (sh shell) withFirstRelease() shell {
	path := os.Getenv("TEST_FIRST_RELEASE_BINARY")
	if path == "" {
		sh.t.Skip("TEST_FIRST_RELEASE_BINARY is not set")
	}
	sh.getBinary = func() (string, error) { return path, nil }
	return sh
}

func TestUpgrade_PrivateDatabase(t *testing.T) {
	t.Parallel()
	checkUpgrade(newShell(t), func() {})
}

func TestUpgrade_ExternalDatabase(t *testing.T) {
	t.Parallel()
	sh := newExternalDatabaseShell(t)
	conn := sh.connectToDatabase()
	role, run := createApplicationRole(t, conn)
	emit := func() (id string) {
		require.NoError(t, conn.QueryRow(t.Context(), `SELECT postern.emit(site => 'main', event => 'sql',
			data => jsonb_build_object('a', 1)::text, idempotency_key => 'sql', occurred_at => '2027-01-04T09:30:00Z', job_id => 'j')`).Scan(&id))
		return id
	}

	var eventID string
	checkUpgrade(sh, func() {
		require.NoError(t, run(fmt.Sprintf("GRANT USAGE ON SCHEMA postern TO %s; GRANT EXECUTE ON FUNCTION postern.emit TO %[1]s; SET ROLE %[1]s", role)))
		eventID = emit()
	})
	assert.Equal(t, eventID, emit())
	assert.NoError(t, run(`SELECT postern.emit('main', 'sql', '{}')`))
	assert.ErrorContains(t, run("SELECT FROM postern.events"), "permission denied")
}

// checkUpgrade has 0.1.0 store users, keys, receivers, and deliveries in each state. It calls beforeUpgrade once 0.1.0
// has stopped, and then expects the present binary to send the same requests.
func checkUpgrade(sh shell, beforeUpgrade func()) {
	t, oldShell := sh.t, sh.withFirstRelease()
	target := testsupport.NewRecordingReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/delivered") {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	old := oldShell.startServer("--allow-destination", target.Listener.Addr().String())
	old.key = oldShell.mustRun("key", "create", "--scope", "manage")
	emitKey, allSitesKey := oldShell.mustRun("key", "create"), oldShell.mustRun("key", "create", "--all-sites")
	oldShell.mustRun("site", "create", "shop")
	oldShell.withStdin("correct horse\n").mustRun("user", "add", "owner@example.com", "--role", "admin")
	oldShell.withStdin("correct horse\n").mustRun("user", "add", "viewer@example.com", "--site", "shop", "--role", "viewer")
	old.signInAs("owner@example.com")

	states := map[string]string{"delivered": `{}`, "failed": `{"attempts": 1}`, "pending": `{"base_seconds": 3600}`}
	for _, contract := range []string{"deewan", "nextpdf", "standard"} {
		for state, retry := range states {
			old.createReceiver(`"url": "%s/%s/%s?token=a%%2Fb", "contract": %[2]q, "secret": %[4]q, "retry": %s, "timeout_seconds": 60,
				"events": ["content.*"], "filter": "$.x > 1", "headers": {"X-Token": "header-value"}`, target.URL, contract, state, upgradeSecret, retry)
		}
	}
	paused := old.createReceiver(`"url": "%s/deewan/paused", "secret": %q, "events": ["content.*"], "paused": true, "timeout_seconds": 60`, target.URL, upgradeSecret)
	emit := func(s *server) (int, string) {
		return s.sendRequest(http.MethodPost, s.url+"/api/v1/sites/main/events", `{"event": "content.published", "job_id": "job/1", "data": `+upgradeData+`}`,
			"Authorization", "Bearer "+emitKey, "Idempotency-Key", "first")
	}
	_, receipt := emit(old)
	var deliveries []listItem
	testsupport.WaitUntil(t, "9 recorded attempts", func() bool {
		deliveries = old.listItems("main/deliveries")
		return len(slices.DeleteFunc(slices.Clone(deliveries), func(d listItem) bool { return d.Attempts == 0 })) == 9
	})
	for state, expectedCount := range map[string]int{"delivered": 3, "failed": 3, "pending": 4} {
		require.Len(t, old.listItems("main/deliveries?state="+state), expectedCount, state)
	}
	paths := []string{"receivers", "deliveries", "dead-letters", "audit"}
	for _, delivery := range deliveries {
		paths = append(paths, "deliveries/"+delivery.ID)
	}
	expectedResponses := old.readResources(paths)
	pausedID := old.listItems("main/deliveries?receiver_id=" + paused.ID)[0].ID
	expectedRequests := summarizeRequests(t, target.Requests())
	old.stop()
	beforeUpgrade()

	target.SetHandler(testsupport.RespondWithStatus(http.StatusOK))
	s := sh.startServer("--allow-destination", target.Listener.Addr().String())
	s.key, s.client = old.key, old.client
	responses := s.readResources(paths)
	for _, name := range slices.Sorted(maps.Keys(expectedResponses)) {
		expected := expectedResponses[name]
		if strings.HasPrefix(name, "audit.") && strings.HasPrefix(fmt.Sprint(expected), target.URL) {
			expected = target.URL // the migration keeps only the origin there
		}
		assert.Equal(t, expected, responses[name], name)
	}
	status, repeatedReceipt := emit(s)
	assert.Equal(t, http.StatusOK, status)
	assert.JSONEq(t, receipt, repeatedReceipt)

	for _, delivery := range deliveries {
		if delivery.ID != pausedID {
			s.postAPI("/deliveries/"+delivery.ID+"/resend", "")
		}
	}
	assert.Equal(t, expectedRequests, summarizeRequests(t, target.WaitForRequests(18)[9:]))
	status, responseBody := s.sendRequest(http.MethodPatch, s.url+"/api/v1/sites/main/receivers/"+paused.ID, `{"version": 1, "paused": false}`)
	require.Equal(t, http.StatusOK, status, responseBody)
	assert.Equal(t, expectedResponses["deliveries/"+pausedID+".body"], target.WaitForRequests(19)[18].Body)
	testsupport.WaitUntil(t, "10 deliveries to succeed", func() bool { return len(s.listItems("main/deliveries?state=delivered")) == 10 })

	s.key = allSitesKey
	assert.Empty(t, s.listItems("shop/receivers"))
	assert.Contains(t, s.getBody(s.url+"/sites"), "owner@example.com", "the session from 0.1.0")
	s.signInAs("viewer@example.com")
	assert.Equal(t, http.StatusOK, s.getStatus(s.url+views.SitePath("shop", "/audit")))
	assert.Equal(t, http.StatusForbidden, s.getStatus(s.url+views.SitePath("shop", "/keys")))
	assert.Equal(t, http.StatusNotFound, s.getStatus(s.url+views.SitePath("main", "/audit")))
	s.stop()
}

func (s *server) signInAs(email string) {
	page, err := s.client.PostForm(s.url+"/sign-in", url.Values{"email": {email}, "password": {"correct horse"}})
	require.NoError(s.t, err)
	page.Body.Close()
	require.Equal(s.t, http.StatusOK, page.StatusCode)
	require.NotEqual(s.t, "/sign-in", page.Request.URL.Path)
}

// readResources returns each scalar in the responses for paths, by its path and its position in the JSON.
func (s *server) readResources(paths []string) map[string]any {
	scalars := map[string]any{}
	for _, path := range paths {
		maps.Copy(scalars, flattenJSON(s.t, path, s.getBody(s.url+"/api/v1/sites/main/"+path)))
	}
	return scalars
}

// flattenJSON returns the scalars of text under keys such as prefix.items.0.id.
func flattenJSON(t *testing.T, prefix, text string) map[string]any {
	scalars := map[string]any{}
	var visit func(key string, value any)
	visit = func(key string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for name, member := range value {
				visit(key+"."+name, member)
			}
		case []any:
			for i, element := range value {
				visit(fmt.Sprint(key, ".", i), element)
			}
		default:
			scalars[key] = value
		}
	}
	var document any
	require.NoError(t, json.Unmarshal([]byte(text), &document), prefix)
	visit(prefix, document)
	return scalars
}

// summarizeRequests verifies each request, and returns them by URI without what depends on the time of the attempt.
func summarizeRequests(t *testing.T, requests []testsupport.RecordedRequest) map[string]testsupport.RecordedRequest {
	byURI := map[string]testsupport.RecordedRequest{}
	for _, r := range requests {
		contract := receiver.Contract(strings.Split(r.URI, "/")[1])
		verifier, err := receiver.NewVerifier(receiver.Config{Contract: contract, Secrets: []string{upgradeSecret}, Site: "main"})
		require.NoError(t, err)
		_, err = verifier.Verify(r.Header, []byte(r.Body))
		require.NoError(t, err, r.URI)
		assert.Contains(t, r.Body, upgradeData)

		header := r.Header.Clone()
		for _, name := range []string{"Webhook-Timestamp", "Webhook-Signature", "X-NextPDF-Timestamp", "X-NextPDF-Signature"} {
			header.Del(name)
		}
		byURI[r.URI] = testsupport.RecordedRequest{Header: header, Body: r.Body}
	}
	return byURI
}
