// Package dbtest gives tests real, empty PostgreSQL databases.
package dbtest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"postern/models/localdb"
)

// tempRoot is not TMPDIR, which PgBouncer's account may be unable to enter.
const tempRoot = "/tmp"

// versionVariable names the major version of PostgreSQL that a test run claims to use.
// TEST_POSTGRES_<major>_BIN selects its programs; by default the newest installed version runs.
const versionVariable = "TEST_POSTGRES_VERSION"

// Each test binary has one server.
var (
	inMain        bool
	serverDir     string
	server        *localdb.DB
	databaseCount atomic.Int64
)

// The server is deleted with the test binary, so nothing needs to reach the disk.
var settings = []string{
	"max_connections=600", "shared_buffers=64MB", "fsync=off", "full_page_writes=off",
	"shared_preload_libraries=pg_stat_statements", // read by the query-plan tests
}

var startServer = sync.OnceValue(func() (err error) {
	if serverDir, err = os.MkdirTemp(tempRoot, "postern-test-"); err != nil {
		return err
	}
	expectedMajor := os.Getenv(versionVariable)
	options := localdb.Options{Dir: serverDir, Settings: settings, BinDir: os.Getenv("TEST_POSTGRES_" + expectedMajor + "_BIN")}
	server, err = localdb.Open(context.Background(), options)
	if err != nil {
		return err
	}
	return checkServerVersion(expectedMajor)
})

// checkServerVersion returns an error unless the server has expectedMajor, or expectedMajor is "".
func checkServerVersion(expectedMajor string) error {
	text, err := os.ReadFile(filepath.Join(serverDir, "postgres", "data", "PG_VERSION"))
	if major := strings.TrimSpace(string(text)); err == nil && expectedMajor != "" && major != expectedMajor {
		return fmt.Errorf("%s is %s, but the tests started PostgreSQL %s", versionVariable, expectedMajor, major)
	}
	return err
}

// Main runs a package's tests, removes the server if they started it, and exits.
// Call it from TestMain.
func Main(m *testing.M) {
	inMain = true
	code := m.Run()
	var err error
	if server != nil {
		err = server.Close()
	}
	if err := errors.Join(err, os.RemoveAll(serverDir)); err != nil {
		fmt.Fprintln(os.Stderr, "remove the test PostgreSQL:", err)
		code = 1
	}
	os.Exit(code)
}

// URL creates an empty UTF-8 database that is dropped when the test ends.
// The URL names a superuser and a unix socket, and already has a query string.
func URL(t testing.TB) string {
	t.Helper()
	require.True(t, inMain, "call dbtest.Main from TestMain")
	require.NoError(t, startServer())

	name := fmt.Sprint("test_", databaseCount.Add(1))
	require.NoError(t, execSQL("CREATE DATABASE "+name+" TEMPLATE template0"))
	t.Cleanup(func() { require.NoError(t, execSQL("DROP DATABASE IF EXISTS "+name+" WITH (FORCE)")) })

	address, err := url.Parse(server.URL())
	require.NoError(t, err)
	address.Path = "/" + name
	return address.String()
}

func execSQL(sql string) error {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, server.URL())
	if err != nil {
		return err
	}
	return errors.Join(conn.Exec(ctx, sql).Close(), conn.Close(ctx))
}
