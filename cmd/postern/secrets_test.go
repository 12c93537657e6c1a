package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/dbtest"
	"postern/models/modeltest"
	"postern/models/testsupport"
)

const headerToken = "header-token-0123456789"

// newEchoReceiver echoes the secret and the token in a 400, in a redirect, and in a malformed response.
func newEchoReceiver(t *testing.T) *verifyingReceiver {
	server := testsupport.NewRecordingReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		echo := "echoed/" + receiverSecret + "/" + token
		switch r.URL.Path {
		case "/refusal":
			w.Header().Set("X-Echo", echo)
			http.Error(w, echo, http.StatusBadRequest)
		case "/redirect":
			http.Redirect(w, r, echo, http.StatusFound)
		case "/garbage":
			if conn, _, err := http.NewResponseController(w).Hijack(); assert.NoError(t, err) {
				fmt.Fprint(conn, echo+"\r\n\r\n")
				conn.Close()
			}
		}
	})
	return &verifyingReceiver{RecordingReceiver: server, t: t}
}

func TestServe_SecretsAppearInNoOutput(t *testing.T) {
	t.Parallel()
	url := dbtest.URL(t)
	config, err := pgx.ParseConfig(url)
	require.NoError(t, err)
	if config.Password == "" { // a server that asks for no password ignores this one
		config.Password = "database-password-0123456789"
		url += "&password=" + config.Password
	}
	sh := newShell(t).withEnv("POSTERN_DATABASE_URL="+url, "POSTERN_SECRET_KEY="+modeltest.SecretKey, "POSTERN_LOG_LEVEL=debug")
	target := newEchoReceiver(t)
	s := sh.startServerFor(target, "--metrics-listen", "127.0.0.1:0")
	site := s.url + "/api/v1/sites/main"
	outputs := map[string]string{}

	paths := []string{"/refusal", "/redirect", "/garbage"}
	for _, path := range paths {
		s.postAPI("/receivers", fmt.Sprintf(`{"url": %q, "secret": %q, "headers": {"Authorization": "Bearer %s"}, "retry": {"attempts": 1}}`,
			target.URL+path, receiverSecret, headerToken))
	}
	s.emitEvent()
	testsupport.WaitUntil(t, "every delivery fails", func() bool { return len(s.listItems("main/dead-letters")) == len(paths) })

	readPaths := []string{"/receivers", "/deliveries", "/dead-letters", "/dead-letters/export", "/dead-letters/export?format=csv", "/audit"}
	for _, delivery := range s.listItems("main/deliveries") {
		readPaths = append(readPaths, "/deliveries/"+delivery.ID)
	}
	for _, receiver := range s.listItems("main/receivers") {
		readPaths = append(readPaths, "/receivers/"+receiver.ID+"/health")
	}
	for _, path := range readPaths {
		outputs[path] = s.getBody(site + path)
	}
	require.Contains(t, fmt.Sprint(outputs), "echoed/****/****", "the responses are recorded, masked")
	outputs["metrics"] = s.getBody(s.waitForOutput(`Metrics are at (\S+)\n`))

	outputs["a password in a URL"] = s.postAPI("/receivers", `{"url": "http://user:`+headerToken+`@`+target.Listener.Addr().String()+`"}`)
	for name, body := range map[string]string{
		"a password in a bad URL": `{"url": "http://user:` + headerToken + `@127.0.0.1:0"}`,
		"a bad header":            `{"url": "` + target.URL + `", "headers": {"Authorization": "` + headerToken + `\n\u0000"}}`,
		"a bad secret":            `{"url": "` + target.URL + `", "contract": "standard", "secret": "` + receiverSecret + `"}`,
	} {
		var status int
		status, outputs[name] = s.sendRequest(http.MethodPost, site+"/receivers", body)
		assert.Equal(t, http.StatusUnprocessableEntity, status, name)
	}
	for name, suffix := range map[string]string{"a missing database": "&dbname=missing", "a bad database URL": "&connect_timeout=soon"} {
		outputs[name] = sh.withEnv("POSTERN_DATABASE_URL="+url+suffix).mustFail("key", "create")
	}
	check := sh.start("check", target.URL+"/refusal", "--secret", receiverSecret, "--allow-destination", target.Listener.Addr().String())
	require.Equal(t, 1, check.waitForExit())
	outputs["postern check"] = check.stdout.String() + check.stderr.String()
	s.stop()
	outputs["the log"] = s.stdout.String() + s.stderr.String()

	for name, output := range outputs {
		require.NotEmpty(t, output, name)
		for _, secret := range []string{receiverSecret, headerToken, s.key, config.Password, modeltest.SecretKey} {
			assert.NotContains(t, output, secret, name)
		}
	}
}
