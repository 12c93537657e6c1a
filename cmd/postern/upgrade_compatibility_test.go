package main

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/testsupport"
)

// Both binaries make the calls. Each status must be the same, and each field of 0.1.0 must keep its JSON type.
func TestUpgrade_DocumentedAPICallsKeepWorking(t *testing.T) {
	t.Parallel()
	expected := recordAPICalls(newExternalDatabaseShell(t).withFirstRelease())
	actual := recordAPICalls(newExternalDatabaseShell(t))
	for _, name := range slices.Sorted(maps.Keys(expected)) {
		assert.Equal(t, expected[name], actual[name], name)
	}
}

// apiCallPattern matches a line of testdata/api_calls_0.1.0.txt.
var apiCallPattern = regexp.MustCompile(`(?m)^(\d{3}) (\w+) (\S+) ?(.*?)(?: ?=> (\w+)=(\S+))?$`)

// recordAPICalls returns the type of each field in the responses, by its call and its position in the JSON.
func recordAPICalls(sh shell) map[string]string {
	t := sh.t
	target := testsupport.NewRecordingReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/reject" {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	})
	s := sh.startServer("--allow-destination", target.Listener.Addr().String())
	s.key = sh.mustRun("key", "create", "--all-sites")
	calls, err := os.ReadFile("testdata/api_calls_0.1.0.txt")
	require.NoError(t, err)

	variables, types := map[string]string{"TARGET": target.URL}, map[string]string{}
	expand := func(text string) string {
		return regexp.MustCompile(`\$[A-Z_]+`).ReplaceAllStringFunc(text, func(name string) string { return variables[name[1:]] })
	}
	for i, call := range apiCallPattern.FindAllStringSubmatch(string(calls), -1) {
		expectedStatus, method, path, body, variable, field := call[1], call[2], call[3], call[4], call[5], call[6]
		name := fmt.Sprint(i, " ", method, " ", path, " ")
		if !strings.HasPrefix(path, "/api/") {
			path = "/api/v1/sites/main" + path
		}
		status, responseBody := s.sendRequest(method, s.url+expand(path), expand(body))
		assert.Equal(t, expectedStatus, fmt.Sprint(status), name+responseBody)
		if status == http.StatusNoContent || strings.HasSuffix(path, "format=csv") {
			types[name], _, _ = strings.Cut(responseBody, "\n")
			continue
		}
		scalars := flattenJSON(t, name, responseBody)
		for key, value := range scalars {
			// A null may be a value that is not yet recorded.
			if value != nil {
				types[key] = fmt.Sprintf("%T", value)
			}
		}
		variables[variable] = fmt.Sprint(scalars[name+"."+field])
	}
	require.NotEmpty(t, types)
	s.stop()
	return types
}

// The commands are those of 0.1.0's README and docs/cli.md. The first ones find the data directory as 0.1.0 left it.
func TestUpgrade_DocumentedCommandsKeepWorking(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	oldShell := sh.withFirstRelease()
	old := oldShell.startServer("--demo")
	old.waitForOutput(`content.created +delivered`)
	oldShell.mustRun("backup", "old.dump")
	old.stop()

	listener := sh.start("listen", "--listen", "127.0.0.1:0", "--secret", receiverSecret, "--site", "main", "--event", "content.updated", "--delay", "1ms")
	address := listener.waitForOutput(`(127\.0\.0\.1:\d+)\D`)
	sh.withEnv("SECRET="+receiverSecret, "ADDRESS="+address).runScript(`
		postern site create shop
		cp postern/secret-key secret-key
		postern key create --site shop --scope emit --name note
		echo 'correct horse' | postern user add admin@example.com --site main --role admin
		echo 'battery staple' | postern user reset-password admin@example.com
		echo '{"instance_id":"a1"}' | tee entry.json | postern emit content.published
		postern emit content.published entry.json --idempotency-key publish-a1-v7
		postern emit content.published --file entry.json --site shop --occurred-at 2027-01-04T09:30:00Z --job-id j
		postern check "http://$ADDRESS/webhooks" --secret "$SECRET" --contract deewan --site main --event content.updated --allow-destination "$ADDRESS"
		postern backup postern.dump
		POSTERN_SECRET_KEY=$(cat secret-key) postern restore old.dump --data-dir restored
		POSTERN_SECRET_KEY=$(cat secret-key) postern restore postern.dump --data-dir restored --overwrite
		postern secret-key change
		postern version`)

	s := sh.startServer("--demo", "--role", "all", "--retention", "2 weeks", "--public-url", "https://hooks.example.com", "--trusted-proxy", "127.0.0.0/8",
		"--allow-destination", "shop="+address, "--log-format", "json", "--log-level", "debug", "--metrics-listen", "127.0.0.1:0", "--pprof")
	s.waitForOutput(`content.created +delivered`)
	s.key = sh.mustRun("key", "create", "--all-sites")
	assert.Len(t, s.listItems("demo/receivers"), 3, "the demo reuses the receiver of 0.1.0")
	assert.Equal(t, http.StatusOK, s.getStatus(s.url+"/healthz"))
	assert.Equal(t, http.StatusOK, s.getStatus(s.url+"/readyz"))
	metrics := s.getBody(s.waitForOutput(`Metrics are at (\S+)`))
	for _, name := range strings.Fields(`events_accepted_total attempts_total deliveries_failed_total attempt_duration_seconds
		delivery_latency_seconds backlog oldest_due_seconds dead_letters_open database_up`) {
		assert.Contains(t, metrics, "\npostern_"+name)
	}
	s.stop()
}
