package main

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"postern/models/testsupport"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestServe_FirstRunNeedsNoSetupAndSurvivesSIGKILL(t *testing.T) {
	t.Parallel()
	sh, target := newShell(t), newHTTPReceiver(t)
	first := sh.startServerFor(target, "--role", "web")
	link := first.waitForOutput(`http://\S+/setup/\S+`)
	assert.Contains(t, first.getBody(link), `type="password"`)
	assert.NotContains(t, first.stderr.String(), "/setup/", "the log holds no token")
	assert.FileExists(t, sh.home+"/postern/secret-key")
	assert.Contains(t, sh.mustFail("serve", "--listen", "127.0.0.1:0"), "already using the data directory")
	assert.Contains(t, sh.mustFail("serve", "--listen", strings.TrimPrefix(first.url, "http://")), "another `postern serve`")

	sh.withStdin("correct horse\n").mustRun("user", "add", "admin@example.com", "--role", "admin")
	first.addReceiver(target)
	first.emitEvent()
	first.sendSignal(syscall.SIGKILL)
	first.waitForExit()

	second := sh.startServerFor(target)
	assert.Equal(t, "content.published", target.waitForEvent().Name)
	second.stop()
	assert.NotContains(t, second.stdout.String(), "/setup/")
	assert.NoFileExists(t, sh.home+"/postern/postgres/data/postmaster.pid", "PostgreSQL stops with Postern")
}

func TestServe_SIGTERMFinishesWorkInFlight(t *testing.T) {
	t.Parallel()
	for name, query := range map[string]string{"an attempt": "", "a request waiting for its delivery": "?wait=30"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh, target := newExternalDatabaseShell(t), newHTTPReceiver(t)
			s := sh.startServerFor(target)
			s.addReceiver(target)
			responseBody := make(chan string, 1)
			go func() {
				defer close(responseBody)
				responseBody <- s.postAPI("/events"+query, `{"event": "hold", "data": {}}`)
			}()
			target.waitForEvent()

			s.sendSignal(syscall.SIGTERM)
			testsupport.WaitUntil(t, "connections are refused", func() bool {
				conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
				if err == nil {
					conn.Close()
				}
				return err != nil
			})
			close(target.release)
			require.Zero(t, s.waitForExit())
			assert.Equal(t, query != "", strings.Contains(<-responseBody, `"delivered":1`))

			deliveries := sh.startServerFor(target, "--role", "web").listItems("main/deliveries")
			require.Len(t, deliveries, 1)
			assert.Equal(t, "delivered", deliveries[0].State)
			assert.Equal(t, 1, deliveries[0].Attempts)
		})
	}
}

func TestServe_SecondSignalExitsImmediately(t *testing.T) {
	t.Parallel()
	target := newHTTPReceiver(t)
	s := newExternalDatabaseShell(t).startServerFor(target)
	s.addReceiver(target)
	s.postAPI("/events", `{"event": "hold", "data": {}}`)
	target.waitForEvent()
	s.sendSignal(syscall.SIGINT)
	s.waitForOutput("stopping")
	s.sendSignal(syscall.SIGINT)
	assert.Equal(t, 1, s.waitForExit())
	assert.Contains(t, s.stderr.String(), "second signal")
}

func TestServe_RolesAndMetrics(t *testing.T) {
	t.Parallel()
	sh, target := newExternalDatabaseShell(t).withEnv("POSTERN_METRICS_LISTEN=127.0.0.1:0"), newHTTPReceiver(t)
	web := sh.startServerFor(target, "--role", "WEB")
	webMetrics := web.waitForOutput(`Metrics are at (\S+)\n`)
	web.addReceiver(target)
	assert.Contains(t, web.postAPI("/events?wait=1", `{"event": "a", "data": {}}`), `"delivered":0`)
	assert.Contains(t, web.getBody(webMetrics), "\npostern_events_accepted_total 1\n")
	assert.Contains(t, web.getBody(webMetrics), "\npostern_backlog 1\n")
	assert.Regexp(t, `\npostern_oldest_due_seconds [1-9]`, web.getBody(webMetrics))
	assert.Equal(t, http.StatusNotFound, web.getStatus(strings.TrimSuffix(webMetrics, "metrics")+"debug/pprof/"))
	assert.Equal(t, http.StatusNotFound, web.getStatus(web.url+"/metrics"))

	sender := sh.startServerFor(target, "--role", "scheduler", "--pprof", "--log-format", "json")
	senderMetrics := sender.waitForOutput(`Metrics are at (\S+)\n`)
	target.waitForEvent()
	testsupport.WaitUntil(t, "the attempt is counted", func() bool {
		return strings.Contains(sender.getBody(senderMetrics), "\npostern_attempts_total{outcome=\"delivered\"} 1\n")
	})
	assert.Contains(t, web.getBody(webMetrics), "\npostern_backlog 0\n")
	sender.getBody(sender.url + "/healthz")
	sender.getBody(sender.url + "/readyz")
	sender.getBody(strings.TrimSuffix(senderMetrics, "metrics") + "debug/pprof/heap")
	assert.Equal(t, http.StatusNotFound, sender.getStatus(sender.url+"/api/v1/sites/main/deliveries"))

	sender.stop()
	assert.NotContains(t, sender.stdout.String(), "/setup/")
	require.NotEmpty(t, sender.stderr.String())
	for line := range strings.Lines(sender.stderr.String()) {
		assert.True(t, json.Valid([]byte(line)), line)
	}
}

func TestServe_InboundAndOutboundTLS(t *testing.T) {
	t.Parallel()
	sh, target := newExternalDatabaseShell(t), newVerifyingReceiver(t, testsupport.NewTLSRecordingReceiver)
	key, err := x509.MarshalPKCS8PrivateKey(target.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certFile := sh.writeFile("cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: target.Certificate().Raw}))
	keyFile := sh.writeFile("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))

	s := sh.startServerFor(target, "--tls-cert", certFile, "--tls-key", keyFile, "--ca-file", certFile, "--public-url", "HTTPS://Hooks.example.com/")
	require.Regexp(t, `^https://`, s.url)
	assert.Contains(t, s.stdout.String(), " https://hooks.example.com/setup/")
	assert.Equal(t, http.StatusBadRequest, s.getStatus(strings.Replace(s.url, "https", "http", 1)+"/healthz"))
	s.client = target.Client()
	s.addReceiver(target)
	s.emitEvent()
	assert.JSONEq(t, `{"n": 1}`, string(target.waitForEvent().Data))
}

func TestServe_DeliversInFIPSMode(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"on", "only"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			sh, target := newExternalDatabaseShell(t).withEnv("GODEBUG=fips140="+mode), newHTTPReceiver(t)
			s := sh.startServerFor(target, "--demo")
			s.getBody(s.waitForOutput(`http://\S+/portal/\S+`))
			sh.withStdin("correct horse").mustRun("user", "add", "admin@example.com", "--role", "admin")
			s.addReceiver(target)
			s.emitEvent()
			target.waitForEvent()
			s.waitForOutput("signature verified")
			s.stop()
			assert.NotContains(t, s.stderr.String(), "panic")
		})
	}
}

func TestServe_Demo(t *testing.T) {
	t.Parallel()
	sh := newExternalDatabaseShell(t)
	first := sh.startServer("--demo")
	first.waitForOutput(`content.created +delivered .* signature verified`)
	first.waitForOutput(`(?s)content.updated +retrying .*content.updated +delivered`)
	first.waitForOutput(`content.restored +failed .* 422`)
	first.waitForOutput(`chat message +posted +The article \*a1\* is now published`)
	first.waitForOutput(`batch of [2-9] +delivered .* signature verified`)

	for _, kind := range []string{"portal", "setup"} {
		page, err := first.client.PostForm(first.waitForOutput(`http://\S+/`+kind+`/\S+`), url.Values{"email": {"admin@example.com"}, "password": {"correct horse"}})
		require.NoError(t, err)
		page.Body.Close()
		assert.Equal(t, http.StatusOK, page.StatusCode, kind)
		assert.Equal(t, "/sites/demo/settings/integrations/webhooks", page.Request.URL.Path, kind)
		assert.Contains(t, first.getBody(first.waitForOutput(`http://\S+/overview`)), "Peak backlog", kind)
	}

	first.key = sh.mustRun("key", "create", "--all-sites")
	receivers := first.listItems("demo/receivers")
	require.Len(t, receivers, 3)
	for site, address := range map[string]string{"main": receivers[0].URL, "demo": first.url} {
		status, responseBody := first.sendRequest(http.MethodPost, first.url+"/api/v1/sites/"+site+"/receivers", `{"url": "`+address+`"}`)
		assert.Equal(t, http.StatusUnprocessableEntity, status)
		assert.Contains(t, responseBody, "Blocked SSRF destination", "the guard is open to one site and one port")
		assert.NotContains(t, responseBody, "--allow-destination")
		first.waitForOutput(`(--allow-destination ` + site + `=127.0.0.1/32)`)
	}
	failed := first.listItems("demo/deliveries?event=content.restored&state=failed")
	require.NotEmpty(t, failed)
	first.sendRequest(http.MethodPost, first.url+"/api/v1/sites/demo/deliveries/"+failed[0].ID+"/resend", "")
	first.waitForOutput(`content.restored +delivered`)
	first.stop()

	second := sh.startServer("--demo")
	second.waitForOutput(`content.created +delivered`)
	second.key = first.key
	receiversAfterRestart := second.listItems("demo/receivers")
	require.Len(t, receiversAfterRestart, 3)
	for i, receiver := range receivers {
		assert.Equal(t, receiver.ID, receiversAfterRestart[i].ID)
	}

	editedURL := receiversAfterRestart[0].URL + "-edited"
	status, responseBody := second.sendRequest(http.MethodPatch, second.url+"/api/v1/sites/demo/receivers/"+receivers[0].ID, `{"version": 2, "paused": true, "url": "`+editedURL+`"}`)
	require.Equal(t, http.StatusOK, status, responseBody)
	second.stop()
	third := sh.startServer("--demo")
	third.waitForOutput(`content.created +delivered`)
	third.key = first.key
	receiversAfterEdit := third.listItems("demo/receivers")
	require.Len(t, receiversAfterEdit, 4)
	assert.Equal(t, editedURL, receiversAfterEdit[1].URL)
}

func TestServe_DemoOmitsWithdrawnContracts(t *testing.T) {
	t.Parallel()
	sh := newExternalDatabaseShell(t)
	sh.withStdin("settings: {contracts: [slack]}").mustRun("apply", "-")
	s := sh.startServer("--demo")
	s.waitForOutput(`omits a receiver .* contract=deewan`)
	s.waitForOutput(`chat message +posted`)
}

func TestServe_DemoRefusesExistingSite(t *testing.T) {
	t.Parallel()
	sh, target := newExternalDatabaseShell(t), newHTTPReceiver(t)
	sh.mustRun("site", "create", "demo")
	s := sh.startServerFor(target, "--role", "web")
	s.key = sh.mustRun("key", "create", "--site", "demo", "--scope", "manage")
	status, _ := s.sendRequest(http.MethodPost, s.url+"/api/v1/sites/demo/receivers", `{"url": "`+target.URL+`"}`)
	require.Equal(t, http.StatusCreated, status)
	assert.Contains(t, sh.mustFail("serve", "--demo", "--listen", "127.0.0.1:0"), "receivers of its own")
}
