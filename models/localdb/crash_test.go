package localdb_test

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/localdb"
	"postern/models/testsupport"
)

func TestOpen_ServerIgnoresSIGINTAndStopsAfterSIGKILL(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	serve := startServeProcess(t, getTestExecutable(t), dir, nil)
	started := queryText(t, serve.url, startTimeSQL)

	// A terminal sends Ctrl-C to the whole foreground process group.
	require.NoError(t, syscall.Kill(-serve.Process.Pid, syscall.SIGINT))
	require.True(t, serve.output.Scan())
	execSQL(t, serve.url, insertNoteSQL)
	assert.Equal(t, started, queryText(t, serve.url, startTimeSQL), "Ctrl-C does not reach PostgreSQL")

	require.NoError(t, serve.Process.Kill())
	require.Error(t, serve.Wait())
	serve = startServeProcess(t, getTestExecutable(t), dir, nil)
	assert.Equal(t, "kept", queryText(t, serve.url, selectNoteSQL), "a start straight after kill -9")

	require.NoError(t, serve.Process.Kill())
	require.Error(t, serve.Wait())
	testsupport.WaitUntil(t, "the removal of postmaster.pid", func() bool {
		_, err := os.Lstat(getClusterPath(dir, "postmaster.pid"))
		return errors.Is(err, os.ErrNotExist)
	})
}

func TestOpen_ExclusiveRestartsKilledServer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := openDB(t, localdb.Options{Dir: dir, Exclusive: true})
	execSQL(t, db.URL(), insertNoteSQL)
	started := queryText(t, db.URL(), startTimeSQL)

	require.NoError(t, syscall.Kill(readServerPID(t, dir), syscall.SIGKILL))
	testsupport.WaitUntil(t, "a new server start time", func() bool {
		conn, err := pgx.Connect(t.Context(), db.URL())
		if err != nil {
			return false
		}
		defer conn.Close(t.Context())
		var restarted string
		return conn.QueryRow(t.Context(), "SELECT ("+startTimeSQL+")::text").Scan(&restarted) == nil && restarted != started
	})
	assert.Equal(t, "kept", queryText(t, db.URL(), selectNoteSQL))
}

func TestOpen_IgnoresReusedPID(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := openDB(t, localdb.Options{Dir: dir})
	execSQL(t, db.URL(), insertNoteSQL)
	pid := readServerPID(t, dir)
	group, err := syscall.Getpgid(pid)
	require.NoError(t, err)
	require.NotEqual(t, syscall.Getpgrp(), group)
	require.NoError(t, syscall.Kill(-group, syscall.SIGKILL))
	require.NoError(t, db.Close())

	unrelatedProcess := exec.CommandContext(t.Context(), "sleep", "600")
	runAs, err := localdb.GetUnprivilegedCredential()
	require.NoError(t, err)
	unrelatedProcess.SysProcAttr = &syscall.SysProcAttr{Credential: runAs}
	require.NoError(t, unrelatedProcess.Start())
	t.Cleanup(func() { _ = unrelatedProcess.Wait() })
	for _, name := range []string{"postmaster.pid", ".s.PGSQL.5432.lock"} {
		text, err := os.ReadFile(getClusterPath(dir, name))
		require.NoError(t, err)
		reused := strings.Replace(string(text), strconv.Itoa(pid), strconv.Itoa(unrelatedProcess.Process.Pid), 1)
		require.NoError(t, os.WriteFile(getClusterPath(dir, name), []byte(reused), 0o600))
	}

	assert.Equal(t, "kept", queryText(t, openDB(t, localdb.Options{Dir: dir}).URL(), selectNoteSQL))
}
