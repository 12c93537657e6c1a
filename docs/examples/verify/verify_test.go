// Package verify_test runs the Node and Python snippets of docs/receiving.md.
package verify_test

import (
	"bufio"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/contract"
	"postern/models/dbtest"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/testsupport"
	"postern/scheduler/check"
	"postern/scheduler/egress"
	"postern/scheduler/schedulertest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// data changes if it is parsed and encoded again.
const data = `{"z":9007199254740993,  "x":1.10,"a":"<b>&/ ไทย Việt"}`

type language struct{ program, hint, fence, snippet, server string }

var languages = []language{
	{"node", "install Node.js: apt install nodejs", "js", "verify.mjs", "server.mjs"},
	{"python3", "install Python: apt install python3", "python", "verify.py", "server.py"},
}

func TestSnippets_MatchManual(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../receiving.md")
	require.NoError(t, err)
	for _, l := range languages {
		snippet, err := os.ReadFile(l.snippet)
		require.NoError(t, err)
		assert.Contains(t, string(manual), "```"+l.fence+"\n"+string(snippet)+"```\n")
	}
}

func TestSnippets_VerifySignatures(t *testing.T) {
	t.Parallel()
	for _, l := range languages {
		for _, c := range contract.ListByKind(contract.KindFixed) {
			t.Run(l.program+"/"+c.Name, func(t *testing.T) {
				t.Parallel()
				secret := c.NewSecret()
				address := l.start(t, c, secret)

				d := startPostern(t, newClient(t, address))
				receiver := d.AddReceiver(models.ReceiverInput{URL: new(address.String()), Contract: &c.Name, TimeoutSeconds: new(60.0)})
				assert.Equal(t, http.StatusUnauthorized, deliver(t, d))
				d.ChangeReceiver(receiver, models.ReceiverInput{Secret: &secret})
				assert.Equal(t, http.StatusNoContent, deliver(t, d))
				_, _, err := d.Receivers.RotateSecret(t.Context(), d.Main, modeltest.Actor, receiver.ID, time.Hour)
				require.NoError(t, err)
				assert.Equal(t, http.StatusNoContent, deliver(t, d), "the old secret verifies during a rotation")

				target := check.Target{Site: "main", URL: address, Contract: c, Key: parseKey(t, c, secret), Timeout: testsupport.WaitTimeout}
				for _, probe := range check.Run(t.Context(), newClient(t, address), target).Probes {
					isOutOfScope := probe.Name == "Another site" || probe.Name == "Unsupported event"
					if !isOutOfScope && probe.Result != models.ProbeNotApplicable {
						assert.Equal(t, models.ProbePassed, probe.Result, probe)
					}
				}
			})
		}
	}
}

// start runs the language's server until the test ends, and returns its URL.
func (l language) start(t *testing.T, c *contract.Contract, secret string) *url.URL {
	t.Helper()
	server := exec.CommandContext(t.Context(), dbtest.Program(t, l.program, l.hint), l.server, c.Name, "0")
	server.Env = append(os.Environ(), "WEBHOOK_SECRET="+secret, "PYTHONDONTWRITEBYTECODE=1")
	server.Stderr = t.Output()
	stdout, err := server.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })

	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	address, err := url.Parse(strings.TrimSpace(line))
	require.NoError(t, err)
	return address
}

// deliver emits an event, sends it as Postern does, and returns the response status.
func deliver(t *testing.T, d *modeltest.Database) int {
	t.Helper()
	filter := history.DeliveryFilter{ID: d.SendEvent("content.published", data).ID}
	testsupport.WaitUntil(t, "an attempt", func() bool { return d.ListHistory(filter)[0].Attempts > 0 })
	return *d.ListHistory(filter)[0].LastStatus
}

func startPostern(t *testing.T, client *egress.Client) *modeltest.Database {
	t.Helper()
	d := modeltest.NewDatabase(t)
	schedulertest.Run(t, d.Stores, client)
	return d
}

func parseKey(t *testing.T, c *contract.Contract, secret string) []byte {
	t.Helper()
	k, err := c.Key(secret)
	require.NoError(t, err)
	return k
}

func newClient(t *testing.T, address *url.URL) *egress.Client {
	t.Helper()
	rule, err := egress.ParseRule(address.Host)
	require.NoError(t, err)
	client, err := egress.New(egress.Config{Allow: []egress.Rule{rule}})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}
