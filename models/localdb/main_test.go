package localdb_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/dbtest"
	"postern/models/localdb"
)

const serveDirVariable = "LOCALDB_TEST_SERVE_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(serveDirVariable); dir != "" {
		runFakeServe(dir)
		return
	}
	dbtest.Main(m)
}

// runFakeServe replaces `postern serve` in a process that tests can signal.
// It prints the URL, reports a Ctrl-C, and closes when its input ends.
func runFakeServe(dir string) {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	db, err := localdb.Open(context.Background(), localdb.Options{Dir: dir, Exclusive: true})
	if err != nil {
		panic(err)
	}
	fmt.Println(db.URL())
	go func() { fmt.Println(<-interrupts) }()
	_, _ = io.Copy(io.Discard, os.Stdin)
	if err := db.Close(); err != nil {
		panic(err)
	}
}

type serveProcess struct {
	*exec.Cmd
	url    string
	input  io.Closer
	output *bufio.Scanner
}

func startServeProcess(t *testing.T, program, dir string, runAs *syscall.Credential) serveProcess {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program)
	cmd.Dir = "/"
	cmd.Env = append(os.Environ(), serveDirVariable+"="+dir)
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: runAs}
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	lines := bufio.NewScanner(output)
	require.True(t, lines.Scan(), "the process did not open the database")
	return serveProcess{cmd, lines.Text(), input, lines}
}

func (h serveProcess) stop(t *testing.T) {
	t.Helper()
	require.NoError(t, h.input.Close())
	require.NoError(t, h.Wait())
}

func getTestExecutable(t *testing.T) string {
	t.Helper()
	path, err := os.Executable()
	require.NoError(t, err)
	return path
}

func openDB(t *testing.T, opts localdb.Options) *localdb.DB {
	t.Helper()
	db, err := localdb.Open(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

// createPublicTempDir returns a directory that every user can enter, unlike t.TempDir.
func createPublicTempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "postern-test-")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Chmod(dir, 0o755))
	return dir
}

func execSQL(t require.TestingT, url, sql string) {
	conn, err := pgx.Connect(context.Background(), url)
	require.NoError(t, err)
	defer conn.Close(context.Background())
	_, err = conn.Exec(context.Background(), sql)
	require.NoError(t, err)
}

func queryText(t require.TestingT, url, sql string) (result string) {
	conn, err := pgx.Connect(context.Background(), url)
	require.NoError(t, err)
	defer conn.Close(context.Background())
	require.NoError(t, conn.QueryRow(context.Background(), "SELECT ("+sql+")::text").Scan(&result))
	return result
}

const (
	insertNoteSQL = "CREATE TABLE notes AS SELECT 'kept' AS note"
	selectNoteSQL = "SELECT note FROM notes"
	startTimeSQL  = "pg_postmaster_start_time()"
)

func getClusterPath(dir, name string) string { return filepath.Join(dir, "postgres", "data", name) }

func readServerPID(t *testing.T, dir string) int {
	t.Helper()
	text, err := os.ReadFile(getClusterPath(dir, "postmaster.pid"))
	require.NoError(t, err)
	pid, err := strconv.Atoi(strings.Fields(string(text))[0])
	require.NoError(t, err)
	return pid
}
