package localdb_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/dbtest"
	"postern/models/localdb"
	"postern/models/testsupport"
)

func TestBackup_MultiHostURLReadsPrimary(t *testing.T) {
	t.Parallel()
	primaryDir, standbyDir := createPublicTempDir(t), filepath.Join(createPublicTempDir(t), "standby")
	primary := openDB(t, localdb.Options{Dir: primaryDir})
	execSQL(t, primary.URL(), sampleDataSQL)
	require.NoError(t, primary.Close())
	// Without primary_conninfo, the standby never receives later changes.
	require.NoError(t, exec.Command("cp", "-R", primaryDir, standbyDir).Run())
	require.NoError(t, os.WriteFile(getClusterPath(standbyDir, "standby.signal"), nil, 0o600))
	primary, standby := openDB(t, localdb.Options{Dir: primaryDir}), openDB(t, localdb.Options{Dir: standbyDir})
	execSQL(t, primary.URL(), "INSERT INTO postern.events (data) VALUES ('only on the primary')")
	bothHosts := fmt.Sprintf("postgres://postern@%s:5432,%s/postgres",
		strings.ReplaceAll(getClusterPath(standbyDir, ""), "/", "%2F"), strings.ReplaceAll(getClusterPath(primaryDir, ""), "/", "%2F"))

	for url, expectedRowCount := range map[string]string{
		bothHosts:                                   "5001",
		bothHosts + "?target_session_attrs=any":     "5001",
		bothHosts + "?target_session_attrs=standby": "5000",
	} {
		file, target := filepath.Join(t.TempDir(), "postern.dump"), dbtest.URL(t)
		require.NoError(t, localdb.Backup(t.Context(), url, file))
		mustRestore(t, target, file, false)
		assert.Equal(t, expectedRowCount, queryText(t, target, "SELECT count(*) FROM postern.events"), url)
		mustRestore(t, bothHosts, file, true)
		execSQL(t, primary.URL(), "INSERT INTO postern.events (data) SELECT 'again' WHERE (SELECT count(*) FROM postern.events) = 5000")
	}
	assert.ErrorContains(t, localdb.Backup(t.Context(), standby.URL(), filepath.Join(t.TempDir(), "postern.dump")), "standby")
}

func TestBackupAndRestore_RefusePooler(t *testing.T) {
	t.Parallel()
	url, file := createBackup(t)
	pooled := dbtest.PgBouncer(t, url)

	const expected = "pass the direct URL"
	require.ErrorContains(t, localdb.Backup(t.Context(), pooled+"&pgbouncer=true", file+"2"), expected)
	assert.NoFileExists(t, file+"2")
	require.ErrorContains(t, localdb.CheckUnused(t.Context(), pooled), expected)
	_, err := localdb.Restore(t.Context(), pooled, file, true)
	require.ErrorContains(t, err, expected)

	// The pooler reuses its server connections in turn.
	for range 5 {
		conn, err := pgx.Connect(t.Context(), pooled+"&default_query_exec_mode=simple_protocol")
		require.NoError(t, err)
		var title string
		require.NoError(t, conn.QueryRow(t.Context(), "SELECT title FROM articles").Scan(&title), "search_path is intact")
		require.NoError(t, conn.Close(t.Context()))
	}
	assert.NoError(t, localdb.CheckUnused(t.Context(), pooled+"&assume_direct=true"))
}

func TestBackupAndRestore_AcceptLibpqAndPrismaURLs(t *testing.T) {
	t.Parallel()
	url, _ := createBackup(t)
	config, err := pgx.ParseConfig(url)
	require.NoError(t, err)
	for _, variant := range []string{
		url + "&keepalives=1&keepalives_idle=30&tcp_user_timeout=9000&gssencmode=disable&sslpassword=unused",
		url + "&schema=public&pgbouncer=true&connection_limit=1&pool_timeout=0&statement_cache_size=0",
		url + "&search_path=app,%20public&options=-c%20jit%3Doff&pool_max_conns=3&max_protocol_version=latest",
		fmt.Sprintf("host='%s' user=postern dbname=%s", config.Host, config.Database),
	} {
		file := filepath.Join(t.TempDir(), "postern.dump")
		require.NoError(t, localdb.Backup(t.Context(), variant, file), variant)
		assert.Empty(t, mustRestore(t, variant, file, true))
	}
}

func TestBackup_RunsAtLowestPriorityWithoutPasswordArgument(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("reads /proc")
	}
	url, file := createBackup(t)
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	_, err = conn.Exec(t.Context(), "BEGIN; LOCK postern.events") // blocks pg_dump
	require.NoError(t, err)
	result := make(chan error, 1)
	go func() { result <- localdb.Backup(t.Context(), url+"&password=s3cret", file+"2") }()

	var commandLine string
	testsupport.WaitUntil(t, "pg_dump at nice 19", func() bool {
		var pid int
		pid, commandLine = findProcess("pg_dump", conn.Config().Host, "dbname='"+conn.Config().Database+"'")
		priority, err := syscall.Getpriority(syscall.PRIO_PROCESS, pid)
		return pid != 0 && err == nil && 20-priority == 19 // the system call returns 20 - nice
	})
	assert.Contains(t, commandLine, "--compress=1")
	assert.NotContains(t, commandLine, "s3cret")
	require.NoError(t, conn.Close(t.Context()))
	require.NoError(t, <-result)
}

// findProcess returns a process whose command line contains all substrings, or 0.
func findProcess(substrings ...string) (pid int, commandLine string) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		isMatch := true
		for _, substring := range substrings {
			isMatch = isMatch && strings.Contains(string(text), substring)
		}
		if isMatch {
			pid, _ = strconv.Atoi(filepath.Base(filepath.Dir(path)))
			return pid, string(text)
		}
	}
	return 0, ""
}
