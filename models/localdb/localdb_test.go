package localdb_test

import (
	"context"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/localdb"
	"postern/models/testsupport"
)

func TestOpen_CreatesCluster(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	require.NoError(t, os.Chmod(home, 0o700))
	dir := filepath.Join(home, `ข้อมูล, it's "$x" 100%`, strings.Repeat("long", 40))
	db := openDB(t, localdb.Options{Dir: dir, Exclusive: true})

	for setting, expected := range map[string]string{
		"server_encoding": "UTF8", "fsync": "on", "synchronous_commit": "on",
		"listen_addresses": "", "shared_buffers": "256MB", "jit": "off",
	} {
		assert.Equal(t, expected, queryText(t, db.URL(), "current_setting('"+setting+"')"), setting)
	}
	assert.Equal(t, "C", queryText(t, db.URL(), "SELECT datcollate FROM pg_database WHERE datname = current_database()"))

	key, err := db.LoadSecretKey()
	require.NoError(t, err)
	raw, err := base64.StdEncoding.DecodeString(key)
	require.NoError(t, err)
	assert.Len(t, raw, 32)
	keyFile := filepath.Join(dir, "secret-key")
	for path, expected := range map[string]os.FileMode{home: 0o700, dir: 0o700, keyFile: 0o600} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, expected, info.Mode().Perm(), path)
	}

	execSQL(t, db.URL(), insertNoteSQL)
	require.NoError(t, db.Close())
	assert.NoFileExists(t, getClusterPath(dir, "postmaster.pid"))

	db = openDB(t, localdb.Options{Dir: dir})
	assert.Equal(t, "kept", queryText(t, db.URL(), selectNoteSQL))
	again, err := db.LoadSecretKey()
	require.NoError(t, err)
	assert.Equal(t, key, again)

	require.NoError(t, os.WriteFile(keyFile, nil, 0o600))
	_, err = db.LoadSecretKey()
	assert.ErrorContains(t, err, "restore the original file", "a damaged key is never replaced")
}

func TestOpen_ProcessesShareOneServer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	dbs := make([]*localdb.DB, 4)
	keys := make([]string, len(dbs))
	var opening sync.WaitGroup
	for i := range dbs {
		opening.Go(func() {
			var err error
			if dbs[i], err = localdb.Open(t.Context(), localdb.Options{Dir: dir, Exclusive: i == 0}); assert.NoError(t, err) {
				keys[i], err = dbs[i].LoadSecretKey()
				assert.NoError(t, err)
			}
		})
	}
	opening.Wait()
	require.False(t, t.Failed())

	_, err := localdb.Open(t.Context(), localdb.Options{Dir: dir, Exclusive: true})
	require.ErrorContains(t, err, "`postern serve` is already using the data directory "+dir)

	started := queryText(t, dbs[0].URL(), startTimeSQL)
	for i, db := range dbs {
		assert.Equal(t, started, queryText(t, db.URL(), startTimeSQL), "the server runs until the last Close")
		assert.Equal(t, keys[0], keys[i])
		require.NoError(t, db.Close())
	}
	assert.NoFileExists(t, getClusterPath(dir, "postmaster.pid"))
}

func TestOpen_RecoversFromInterruptedInitdb(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		defer interrupt()
		testsupport.WaitUntil(t, "PG_VERSION from initdb", func() bool {
			versionFiles, _ := filepath.Glob(filepath.Join(dir, "postgres", "*", "PG_VERSION"))
			return len(versionFiles) > 0
		})
	}()
	_, err := localdb.Open(ctx, localdb.Options{Dir: dir, Exclusive: true})
	require.ErrorIs(t, err, context.Canceled)

	assert.Equal(t, "1", queryText(t, openDB(t, localdb.Options{Dir: dir, Exclusive: true}).URL(), "1"))
}

func TestOpen_DoesNotModifyUnusableCluster(t *testing.T) {
	t.Parallel()
	installed, err := localdb.FindBinDir()
	require.NoError(t, err)
	require.FileExists(t, filepath.Join(installed, "postgres"))

	for name, c := range map[string]struct{ file, content, expected string }{
		"another major version": {"PG_VERSION", "13\n", "written by PostgreSQL 13"},
		"a damaged version":     {"PG_VERSION", "", "not a complete PostgreSQL cluster"},
		"no version":            {"base", "data", "not a complete PostgreSQL cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			require.NoError(t, os.MkdirAll(getClusterPath(dir, ""), 0o700))
			require.NoError(t, os.WriteFile(getClusterPath(dir, c.file), []byte(c.content), 0o600))

			_, err := localdb.Open(t.Context(), localdb.Options{Dir: dir})
			require.ErrorContains(t, err, c.expected)
			files, _ := filepath.Glob(getClusterPath(dir, "*"))
			assert.Equal(t, []string{getClusterPath(dir, c.file)}, files)
		})
	}
}

func TestOpen_StartFailureQuotesLog(t *testing.T) {
	t.Parallel()
	_, err := localdb.Open(t.Context(), localdb.Options{Dir: t.TempDir(), Settings: []string{"work_mem=lots"}})
	assert.ErrorContains(t, err, `invalid value for parameter "work_mem"`)
}
