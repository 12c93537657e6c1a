// Package billing_test runs the example application and its customer's receiver against Postern.
package billing_test

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/auth"
	"postern/models/contract"
	"postern/models/dbtest"
	"postern/models/modeltest"
	"postern/models/testsupport"
	"postern/web/browsertest"
	"postern/web/webtest"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// startScript runs a Node.js script until the test ends, and returns a function that waits for its next line of output.
func startScript(t *testing.T, script string, environment ...string) (readLine func() string) {
	command := exec.CommandContext(t.Context(), dbtest.Program(t, "node", "install Node.js 26"), script)
	command.Env, command.Stderr = append(append(os.Environ(), "PORT=0"), environment...), t.Output()
	stdout, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // the context kills it
	scanner := bufio.NewScanner(stdout)
	return func() string {
		timeout := time.AfterFunc(testsupport.WaitTimeout, func() { _ = command.Process.Kill() })
		defer timeout.Stop()
		require.True(t, scanner.Scan(), "%s printed no further line", script)
		return scanner.Text()
	}
}

func sendRequest(t *testing.T, method, url, body string) (status int, text string) {
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	responseBody, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(responseBody)
}

func TestBilling_ProvisionsEmbedsEmitsAndVerifies(t *testing.T) {
	if _, err := os.Stat("node_modules"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("run npm ci in docs/examples/billing")
	}
	browser, postern := browsertest.NewFullChromium(t), webtest.New(t)
	postern.RunScheduler()
	key, err := postern.Store.Auth.CreateAllSitesKey(t.Context(), modeltest.Actor, "billing", auth.ScopeManage)
	require.NoError(t, err)
	customerURL := startScript(t, "app.js", "POSTERN_URL="+postern.URL, "POSTERN_KEY="+key.Token, "DATABASE_URL="+postern.DatabaseURL)() + "/customers/acme"
	secret := contract.Standard.NewSecret()
	readReceiverLine := startScript(t, "receiver.js", "WEBHOOK_SECRET="+secret)
	receiverURL := readReceiverLine()
	for range 2 {
		status, text := sendRequest(t, http.MethodPut, customerURL, `{"name":"Acme Ltd"}`)
		require.Equal(t, http.StatusNoContent, status, text)
	}

	page := browser.Open(postern.NewClient(), "/healthz")
	page.BlockThirdPartyCookies()
	page.Navigate(customerURL + "/webhooks")
	portal := page.EnterFrame()
	portal.ClickLabel("Add receiver")
	portal.TypeText("[name=url]", receiverURL)
	portal.Click(`[name=events][value="invoice.created"]`)
	portal.TypeText("[name=secret]", secret)
	text := portal.GetText("body")
	assert.Contains(t, text, "Ledgerly")
	assert.NotRegexp(t, `(?i)postern|deewan|content\.`, text)
	page.CheckRendering("billing")
	portal.PressKeys("\r")
	portal.WaitForText("Send test event")

	// The second invoice violates the primary key, which rolls back the event of the first.
	status, text := sendRequest(t, http.MethodPost, customerURL+"/invoices", `[{"number":"A","total_cents":1},{"number":"A","total_cents":2}]`)
	require.Equal(t, http.StatusInternalServerError, status)
	require.Contains(t, text, "duplicate key")
	status, text = sendRequest(t, http.MethodPost, customerURL+"/invoices", `[{"number":"B","total_cents":12900}]`)
	require.Equal(t, http.StatusNoContent, status, text)
	assert.Equal(t, "verified invoice.created B", readReceiverLine())
	var eventCount int
	require.NoError(t, postern.Store.DB.Pool.QueryRow(t.Context(), `SELECT count(*) FROM postern.events`).Scan(&eventCount))
	assert.Equal(t, 1, eventCount)

	status, _ = sendRequest(t, http.MethodPost, receiverURL, `{"type":"invoice.created","data":{"number":"unsigned"}}`)
	assert.Equal(t, http.StatusUnauthorized, status)
}
