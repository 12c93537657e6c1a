package dbtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/localdb"
	"postern/models/testsupport"
)

const pgbouncerConfig = `[databases]
%s = host=%s port=%d user=%s

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
max_client_conn = 500
log_connections = 0
log_disconnections = 0
`

// runUntilEOFScript kills PgBouncer when the test closes its standard input or exits.
const runUntilEOFScript = `"$@" & read -r _; kill -KILL $!; wait`

// PgBouncer puts PgBouncer, in transaction mode, in front of a database from URL
// until the test ends. It returns the pooler's loopback URL.
func PgBouncer(t testing.TB, databaseURL string) string {
	t.Helper()
	program := Program(t, "pgbouncer", "apt-get install pgbouncer, or brew install pgbouncer")
	database, err := pgconn.ParseConfig(databaseURL)
	require.NoError(t, err)
	runAs, err := localdb.GetUnprivilegedCredential()
	require.NoError(t, err)

	dir := createReadableTempDir(t)
	if runAs != nil {
		// PgBouncer refuses root too. As PostgreSQL's account it may use the socket, given a path to it.
		require.NoError(t, os.Chmod(serverDir, 0o711))
	}
	port := findFreePort(t)
	config := filepath.Join(dir, "pgbouncer.ini")
	text := fmt.Appendf(nil, pgbouncerConfig, database.Database, database.Host, database.Port, database.User, port)
	require.NoError(t, os.WriteFile(config, text, 0o644))
	require.NoError(t, os.Chmod(config, 0o644)) // regardless of the umask

	cmd := exec.Command("/bin/sh", "-c", runUntilEOFScript, "sh", program, config)
	cmd.Dir = dir
	cmd.Stderr = t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: runAs}
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		assert.NoError(t, input.Close())
		assert.NoError(t, cmd.Wait())
	})

	url := fmt.Sprintf("postgres://%s@127.0.0.1:%d/%s?sslmode=disable", database.User, port, database.Database)
	testsupport.WaitUntil(t, "PgBouncer to accept connections", func() bool {
		conn, err := pgconn.Connect(t.Context(), url)
		return err == nil && conn.Close(t.Context()) == nil
	})
	return url
}

func createReadableTempDir(t testing.TB) string {
	dir, err := os.MkdirTemp(tempRoot, "postern-pgbouncer-")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Chmod(dir, 0o755))
	return dir
}

func findFreePort(t testing.TB) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
