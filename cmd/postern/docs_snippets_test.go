package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/dbtest"
	"postern/models/modeltest"
)

// The addresses that the docs use. Tests substitute free ports.
const documentedServer, documentedReceiver = "http://127.0.0.1:8080", "127.0.0.1:9000"

// readSnippets returns a page's code blocks in one language, from a heading to the next.
func readSnippets(t *testing.T, page, heading, language string) (blocks []string) {
	_, section, _ := strings.Cut(readDoc(t, page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, block[1])
	}
	require.NotEmpty(t, blocks, "%s has no %s under %q", page, language, heading)
	return blocks
}

// runScript runs shell commands with the real binary as `postern`, and returns their output.
func (sh shell) runScript(commands string) string {
	sh.t.Helper()
	dbtest.Program(sh.t, "curl", "apt install curl")
	path, err := buildBinary()
	require.NoError(sh.t, err)
	bin := sh.t.TempDir()
	require.NoError(sh.t, os.Symlink(path, filepath.Join(bin, "postern")))
	cmd := exec.CommandContext(sh.t.Context(), "sh", "-ec", commands)
	cmd.Dir, cmd.Env = sh.home, sh.withEnv("PATH="+bin+":"+os.Getenv("PATH"), "no_proxy=*").env
	output, err := cmd.CombinedOutput()
	require.NoError(sh.t, err, "%s\n%s", commands, output)
	return string(output)
}

func TestDocs_ReadmeFirstWebhook(t *testing.T) {
	t.Parallel()
	sh, blocks := newShell(t), readSnippets(t, "../README.md", "Your first webhook", "sh")
	require.Len(t, blocks, 2)
	findBackgroundFlags := func(command string) string {
		line := regexp.MustCompile(`(?m)^postern ` + command + ` (.*) &`).FindStringSubmatch(blocks[0])
		require.NotNil(t, line, "the README does not start postern %s", command)
		return line[1]
	}

	listener := sh.start(strings.Fields("listen --listen 127.0.0.1:0 " + findBackgroundFlags("listen"))...)
	address := listener.waitForOutput(`(127\.0\.0\.1:\d+)\D`)
	s := sh.startServer(strings.Fields(strings.ReplaceAll(findBackgroundFlags("serve"), documentedReceiver, address))...)

	output := sh.runScript(strings.NewReplacer(documentedServer, s.url, documentedReceiver, address).Replace(blocks[1]))
	assert.Contains(t, output, `"deliveries":1`)
	listener.waitForOutput(`verified \(deewan\): content\.published`)
}

func TestDocs_EmittingSnippets(t *testing.T) {
	t.Parallel()
	url, target := dbtest.URL(t), newHTTPReceiver(t)
	sh := newShell(t).withEnv("POSTERN_DATABASE_URL="+url, "POSTERN_SECRET_KEY="+modeltest.SecretKey)
	s := sh.startServerFor(target)
	s.addReceiver(target)

	responseBody := sh.runScript(strings.ReplaceAll(readSnippets(t, "emitting.md", "Over HTTP", "sh")[0], documentedServer, s.url))
	assert.Contains(t, responseBody, `"id":"`+target.waitForEvent().ID+`"`)
	responseBody = sh.runScript(readSnippets(t, "emitting.md", "From the command line", "sh")[0])
	assert.Contains(t, responseBody, target.waitForEvent().ID)

	conn := sh.connectToDatabase()
	role, run := createApplicationRole(t, conn)

	sql := readSnippets(t, "emitting.md", "Inside your own transaction", "sql")
	require.Len(t, sql, 2)
	require.NoError(t, run("SET ROLE "+role))
	require.ErrorContains(t, run(sql[0]), "permission denied")
	require.NoError(t, run("RESET ROLE;"+strings.ReplaceAll(sql[1], "my_app", role)+"SET ROLE "+role))
	for _, emit := range []string{sql[0], readSnippets(t, "../README.md", "Your first webhook", "sql")[0]} {
		var id string
		require.NoError(t, conn.QueryRow(t.Context(), emit).Scan(&id), emit)
		assert.Equal(t, id, target.waitForEvent().ID)
	}
	assert.ErrorContains(t, run("SELECT FROM postern.events"), "permission denied")
}
