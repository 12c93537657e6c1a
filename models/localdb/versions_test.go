package localdb_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/migrations"
	"postern/models/dbtest"
	"postern/models/localdb"
)

func openVersion(t *testing.T, major int) (url string) {
	t.Helper()
	url = openDB(t, localdb.Options{Dir: createPublicTempDir(t), BinDir: dbtest.FindBinDir(t, major)}).URL()
	require.Equal(t, strconv.Itoa(major), queryText(t, url, "current_setting('server_version_num')::int / 10000"))
	return url
}

func migrate(t *testing.T, url string) {
	t.Helper()
	db, err := sql.Open("pgx", url)
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, migrations.Apply(t.Context(), db, migrations.SecretKey{}))
}

func TestRestore_BetweenOldestAndNewestVersion(t *testing.T) {
	oldest, newest := openVersion(t, localdb.OldestMajor), openVersion(t, localdb.NewestMajor)
	t.Setenv("PATH", dbtest.FindBinDir(t, localdb.NewestMajor)+":"+os.Getenv("PATH"))
	migrate(t, newest)
	execSQL(t, newest, `
		CREATE TABLE postern.notes AS SELECT 'SET transaction_timeout = 0;' AS note;
		GRANT MAINTAIN ON postern.notes TO pg_monitor`)
	const contentsSQL = `
		SELECT concat_ws(' ', (SELECT note FROM postern.notes), (SELECT string_agg(slug, ' ') FROM postern.sites),
			(SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class WHERE relnamespace = 'postern'::regnamespace),
			(SELECT string_agg(proname, ' ' ORDER BY proname) FROM pg_proc WHERE pronamespace = 'postern'::regnamespace))`
	expected := queryText(t, newest, contentsSQL)

	file := filepath.Join(t.TempDir(), "postern.dump")
	require.NoError(t, localdb.Backup(t.Context(), newest, file))
	warnings := mustRestore(t, oldest, file, false)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "GRANT MAINTAIN")
	assert.Equal(t, expected, queryText(t, oldest, contentsSQL))
	migrate(t, oldest)

	require.NoError(t, localdb.Backup(t.Context(), oldest, file+"2"))
	assert.Empty(t, mustRestore(t, newest, file+"2", true))
	assert.Equal(t, expected, queryText(t, newest, contentsSQL))
}

func TestRestore_NewerArchiveNamesProgramsToInstall(t *testing.T) {
	t.Parallel()
	url, file := createBackup(t)
	archive, err := os.ReadFile(file)
	require.NoError(t, err)
	archive[len("PGDMP")+1] = 99 // the format's minor version
	require.NoError(t, os.WriteFile(file, archive, 0o600))
	_, err = localdb.Restore(t.Context(), url, file, true)
	assert.ErrorContains(t, err, "written by a newer pg_dump")
}

// pg_dump refuses a newer server, and the oldest server opens the volumes of earlier images.
func TestDockerfile_InstallsOldestServerAndNewestClient(t *testing.T) {
	t.Parallel()
	dockerfile, err := os.ReadFile("../../docs/deploy/Dockerfile")
	require.NoError(t, err)
	assert.Contains(t, string(dockerfile), fmt.Sprintf("postgresql-%d postgresql-client-%d", localdb.OldestMajor, localdb.NewestMajor))
}
