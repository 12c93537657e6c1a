package localdb_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/dbtest"
	"postern/models/localdb"
)

const (
	sampleDataSQL = `
CREATE SCHEMA postern;
CREATE TABLE postern.events (id serial PRIMARY KEY, data bytea CHECK (data <> ''));
CREATE TABLE postern.deliveries (event_id int REFERENCES postern.events);
INSERT INTO postern.events (data) SELECT convert_to('ไทย ' || md5(n::text), 'UTF8') FROM generate_series(1, 5000) n;
CREATE FUNCTION postern.emit() RETURNS int LANGUAGE sql SECURITY DEFINER AS 'SELECT 1';
REVOKE ALL ON FUNCTION postern.emit FROM PUBLIC;
CREATE TABLE public.articles AS SELECT 'the application''s' AS title;`
	checksumSQL = "SELECT md5(string_agg(id || data::text, '' ORDER BY id)) FROM postern.events"
)

func createBackup(t *testing.T) (url, file string) {
	t.Helper()
	url, file = dbtest.URL(t), filepath.Join(t.TempDir(), "postern.dump")
	execSQL(t, url, sampleDataSQL)
	require.NoError(t, localdb.Backup(t.Context(), url, file))
	return url, file
}

func TestRestore_FromPrivateDatabaseAsAnotherOwner(t *testing.T) {
	t.Parallel()
	source := openDB(t, localdb.Options{Dir: filepath.Join(createPublicTempDir(t), "my data")}).URL()
	execSQL(t, source, sampleDataSQL)
	file := filepath.Join(t.TempDir(), "postern.dump")
	require.NoError(t, localdb.Backup(t.Context(), source, file))
	files, _ := filepath.Glob(file + "*")
	assert.Equal(t, []string{file}, files)
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	target := dbtest.URL(t)
	owner := "owner_of_" + queryText(t, target, "current_database()")
	execSQL(t, target, "CREATE ROLE "+owner+" LOGIN; GRANT CREATE ON DATABASE "+queryText(t, target, "current_database()")+" TO "+owner)
	asOwner := strings.Replace(target, "postern@", owner+":s3cret@", 1) + "&pool_max_conns=3"
	assert.Empty(t, mustRestore(t, asOwner, file, false))

	assert.Equal(t, queryText(t, source, checksumSQL), queryText(t, target, checksumSQL))
	assert.Equal(t, "5001", queryText(t, target, "nextval('postern.events_id_seq')"))
	assert.Equal(t, "false", queryText(t, target, "has_function_privilege('public', 'postern.emit()', 'EXECUTE')"))
	assert.Equal(t, owner, queryText(t, target, "SELECT proowner::regrole FROM pg_proc WHERE proname = 'emit'"))
	assert.Equal(t, "true", queryText(t, target, "to_regclass('public.articles') IS NULL"))
}

func TestBackup_RejectsInvalidTargets(t *testing.T) {
	t.Parallel()
	url, file := createBackup(t)
	require.NoError(t, os.WriteFile(file, []byte("precious"), 0o600))
	require.ErrorContains(t, localdb.Backup(t.Context(), url, file), "already exists")
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, "precious", string(content))

	require.ErrorContains(t, localdb.Backup(t.Context(), dbtest.URL(t), file+"2"), "holds no Postern data")
	assert.NoFileExists(t, file+"2")
	assert.ErrorContains(t, localdb.Backup(t.Context(), url, filepath.Join(file+"-missing", "x")), "cannot write")
}

func TestRestore_OverwritesOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	url, file := createBackup(t)
	original := queryText(t, url, checksumSQL)
	execSQL(t, url, "DELETE FROM postern.events WHERE id > 1; CREATE TABLE postern.newer (id int REFERENCES postern.events)")
	changed := queryText(t, url, checksumSQL)

	_, err := localdb.Restore(t.Context(), url, file, false)
	require.ErrorIs(t, err, localdb.ErrHasData)
	assert.Equal(t, changed, queryText(t, url, checksumSQL))

	assert.Empty(t, mustRestore(t, url, file, true))
	assert.Equal(t, original, queryText(t, url, checksumSQL))
	assert.Equal(t, "true", queryText(t, url, "to_regclass('postern.newer') IS NULL"))
	assert.Equal(t, "the application's", queryText(t, url, "SELECT title FROM articles"))
}

func TestRestore_FailureChangesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		corrupt       func(backup []byte) []byte
		sql, expected string
	}{
		"truncated":      {corrupt: func(b []byte) []byte { return b[:len(b)/2] }, expected: "pg_restore failed"},
		"not a backup":   {corrupt: func([]byte) []byte { return []byte("DROP TABLE articles;") }, expected: "cannot be read as a backup"},
		"another schema": {corrupt: replaceBytes("postern", "lantern"), expected: "not a Postern backup"},
		"SQL that fails": {corrupt: replaceBytes("data bytea", "data byteb"), expected: `type "byteb" does not exist`},
		"an application's view": {
			sql: "CREATE VIEW public.report AS SELECT id FROM postern.events", expected: "view report",
		},
		"a publication": {
			sql: "CREATE PUBLICATION warehouse FOR TABLE postern.events", expected: "events in publication warehouse",
		},
		"an application's foreign key": {
			sql: "ALTER TABLE articles ADD event_id int REFERENCES postern.events", expected: "on table articles",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, file := createBackup(t)
			execSQL(t, url, "INSERT INTO postern.events (data) VALUES ('since the backup');"+c.sql)
			before := queryText(t, url, checksumSQL)
			if c.corrupt != nil {
				backup, err := os.ReadFile(file)
				require.NoError(t, err)
				require.NoError(t, os.WriteFile(file, c.corrupt(backup), 0o600))
			}

			_, err := localdb.Restore(t.Context(), url, file, true)
			require.ErrorContains(t, err, c.expected)
			assert.Equal(t, before, queryText(t, url, checksumSQL))
		})
	}
}

func replaceBytes(old, replacement string) func([]byte) []byte {
	return func(b []byte) []byte { return []byte(strings.ReplaceAll(string(b), old, replacement)) }
}

func mustRestore(t *testing.T, url, file string, overwrite bool) (warnings []string) {
	t.Helper()
	warnings, err := localdb.Restore(t.Context(), url, file, overwrite)
	require.NoError(t, err)
	return warnings
}
