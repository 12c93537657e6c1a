package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/auth"
	"postern/models/dbtest"
	"postern/models/modeltest"
	"postern/models/stores"
)

func TestCommands_CreateSitesKeysAndUsers(t *testing.T) {
	t.Parallel()
	databaseURL := dbtest.URL(t)
	// A server's variables do not affect the other commands.
	sh := newShell(t).withEnv("POSTERN_DATABASE_URL="+databaseURL, "POSTERN_SECRET_KEY="+modeltest.SecretKey, "POSTERN_ROLE=web", "POSTERN_RETENTION=")
	assert.Equal(t, "Created the site shop.", sh.mustRun("site", "create", " shop "))
	assert.Contains(t, sh.mustFail("site", "create", "shop"), "exists already")
	assert.Contains(t, sh.mustFail("site", "create", "Shop"), "differs only in case")
	assert.Contains(t, sh.mustFail("key", "create", "--site", "Shop"), "the site shop differs only in case")

	s := sh.startServer("--allow-destination", "Shop=127.0.0.1")
	s.waitForOutput(`matches no site.*(the site shop differs only in case)`)
	sites := s.url + "/api/v1/sites"
	for flags, expected := range map[string][3]int{
		"--site shop":                {http.StatusForbidden, http.StatusForbidden, http.StatusForbidden},
		"--site shop --scope Manage": {http.StatusOK, http.StatusForbidden, http.StatusForbidden},
		"--all-sites --name Host":    {http.StatusOK, http.StatusOK, http.StatusOK},
	} {
		s.key = sh.mustRun(strings.Fields("key create " + flags)...)
		require.Regexp(t, `^postern_\S+$`, s.key)
		assert.Equal(t, expected, [3]int{s.getStatus(sites + "/shop/receivers"), s.getStatus(sites + "/main/receivers"), s.getStatus(sites)}, flags)
	}

	store, _ := modeltest.Open(t, stores.Config{DatabaseURL: databaseURL})
	signIn := func(password string) error {
		_, err := store.Auth.SignIn(t.Context(), "admin@example.com", password, auth.ClientInfo{})
		return err
	}
	assert.Contains(t, sh.withStdin("short\n").mustFail("user", "add", "admin@example.com", "--role", "admin"), "at least 8")
	assert.Contains(t, sh.withStdin("\ufeffmật khẩu một\r\n").mustRun("user", "add", "Admin@example.com", "--role", "admin"), "owner")
	assert.Contains(t, sh.withEnv("POSTERN_USER_ADD_ROLE=viewer").mustRun("user", "add", "admin@example.com", "--site", "shop"), "keeps its password")
	require.NoError(t, signIn("mật khẩu một"))

	sh.withStdin("another password").mustRun("user", "reset-password", "admin@example.com")
	require.NoError(t, signIn("another password"))
	assert.Contains(t, sh.mustFail("user", "reset-password", "nobody@example.com"), "no such user")
}

func TestCheck_AgainstListen(t *testing.T) {
	t.Parallel()
	const secret = "a secret, with a comma"
	sh := newShell(t).withEnv("POSTERN_LISTEN=not for this command")
	listener := sh.withEnv("POSTERN_LISTEN_ADDRESS=127.0.0.1:0").start("listen", "--secret", secret, "--site", "main", "--event", "content.updated")
	url, rule := listener.waitForOutput(`Listening on (\S+)\n`), listener.waitForOutput(`--allow-destination (\S+)\n`)

	assert.Regexp(t, `passed +Wrong signature`, sh.mustRun("check", url, "--secret", secret, "--allow-destination", rule))
	listener.waitForOutput(`verified \(deewan\): content.updated`)
	assert.Contains(t, sh.mustFail("check", url, "--secret", "not the right secret", "--allow-destination", rule), "did not pass")
	assert.Contains(t, sh.mustFail("check", url, "--secret", secret), "--allow-destination")
	listener.stop()

	nonVerifying := sh.start("listen", "--listen", "127.0.0.1:0", "--status", "200")
	check := sh.start("check", nonVerifying.waitForOutput(`Listening on (\S+)\n`), "--secret", secret, "--contract", "NextPDF", "--allow-destination", "127.0.0.1")
	assert.Equal(t, 1, check.waitForExit())
	assert.Regexp(t, `failed +Wrong signature`, check.stdout.String())
}

func TestCommands_InvalidInputPrintsOneLine(t *testing.T) {
	t.Parallel()
	const password = "hunter2hunter2"
	// A socket directory that does not exist, so that nothing is dialled.
	const unreachableURL = "postgres://user:" + password + "@/db?host=/nonexistent"
	for _, test := range []struct{ args, stdin, expected string }{
		{args: "serv", expected: "did you mean"},
		{args: "serve --role both", expected: "--role must be one of"},
		{args: "serve --retention 6m", expected: "such as 30d"},
		{args: "serve --listen 8080", expected: "HOST:PORT"},
		{args: "serve --allow-destination localhost", expected: "needs an IP address"},
		{args: "serve --trusted-proxy nginx", expected: "not an IP address"},
		{args: "serve --public-url https://example.com/hooks?a=1", expected: "https://HOST/PATH"},
		{args: "serve --tls-cert cert.pem", expected: "both --tls-cert and --tls-key"},
		{args: "serve --pprof", expected: "needs --metrics-listen"},
		{args: "serve --demo --role web", expected: "omit --role"},
		{args: "serve --database-url " + unreachableURL, expected: "openssl rand -base64 32"},
		{args: "serve --database-url " + unreachableURL + " --secret-key " + password, expected: "32 bytes in base64"},
		{args: "serve --database-url " + unreachableURL + " --secret-key " + modeltest.SecretKey, expected: "connect to the database"},
		{args: "serve --database-url postgres://user:" + password + "%zz@/db --secret-key " + modeltest.SecretKey, expected: "percent-encoded"},
		{args: "backup file --database-url " + unreachableURL, expected: "failed to connect"},
		{args: "restore file --database-url " + unreachableURL, expected: "set POSTERN_SECRET_KEY"},
		{args: "secret-key change --database-url " + unreachableURL, expected: "set POSTERN_NEW_SECRET_KEY"},
		{args: "check http://127.0.0.1:9 --secret " + password + " --proxy http://user:" + password + "%zz@127.0.0.1:9", expected: "--proxy must be"},
		{args: "check http://127.0.0.1:9 --contract standard --secret " + password, expected: "whsec_"},
		{args: "key create --site main --all-sites", expected: "not both"},
		{args: "user add admin@example.com --role boss", expected: "viewer, operator or admin"},
		{args: "listen --status 42", expected: "between 200 and 599"},
		{args: "emit a,b", expected: "event name"},
		{args: "emit a missing.json", expected: "no such file"},
		{args: "emit a {}", expected: "in a file or on standard input"},
		{args: "emit a --occurred-at 2027-01-04T09:30", expected: "no time zone"},
		{args: "emit a", stdin: "", expected: "The data is empty"},
		{args: "emit a", stdin: "\ufeff\r\n\r\n{\r\n  \"a\": 1,\r\n}", expected: "line 4, column 9: a trailing comma"},
		{args: "emit a", stdin: "// note\n{}", expected: "line 1, column 1: comments are not allowed"},
		{args: "emit a", stdin: "[1]", expected: "JSON object"},
		{args: "emit a", stdin: `{"a":`, expected: "not valid JSON"},
		{args: "emit a", stdin: "{\"a\":\"caf\xe9\"}", expected: "not valid UTF-8"},
		{args: "emit a", stdin: "\ufeff{\"a\":\"caf\xe9\"}", expected: "not valid UTF-8"},
	} {
		t.Run(test.args, func(t *testing.T) {
			t.Parallel()
			sh := newShell(t).withEnv("POSTERN_LISTEN=127.0.0.1:0")
			message := sh.withStdin(test.stdin).mustFail(strings.Fields(test.args)...)
			assert.Contains(t, message, test.expected)
			assert.Equal(t, 1, strings.Count(message, "\n"))
			assert.NotContains(t, message, password)
			assert.NoDirExists(t, sh.home+"/postern", "invalid input starts no database")
		})
	}
}

func TestCommands_VersionAndHelp(t *testing.T) {
	t.Parallel()
	sh := newShell(t).withEnv("POSTERN_SECRET_KEY="+modeltest.SecretKey, "POSTERN_DATABASE_URL=postgres://user:hunter2@/db")
	assert.Regexp(t, `^postern \S+ \(go1`, sh.mustRun("version"))
	assert.Contains(t, sh.mustRun(), "secret-key change")
	for _, command := range newParser().Model.Leaves(false) {
		help := sh.mustRun(append(strings.Fields(command.Path()), "--help")...)
		assert.Regexp(t, `Examples?:\s+.*`+command.FullPath(), help)
		assert.NotContains(t, help, modeltest.SecretKey)
		assert.NotContains(t, help, "hunter2")
	}
}
