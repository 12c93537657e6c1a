package localdb_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/dbtest"
	"postern/models/localdb"
)

const isEmitPublicSQL = "has_function_privilege('public', 'postern.emit()', 'EXECUTE')"

// createRole returns a role that is unique to the database, since tests share the server, and the URL that logs in as it.
func createRole(t *testing.T, url, prefix string) (role, roleURL string) {
	t.Helper()
	role = prefix + "_" + queryText(t, url, "current_database()")
	execSQL(t, url, "CREATE ROLE "+role+" LOGIN")
	return role, strings.Replace(url, "postern@", role+"@", 1)
}

// backUpWith backs up the sample data after running sql.
func backUpWith(t *testing.T, url, sql string) (file string) {
	t.Helper()
	execSQL(t, url, sampleDataSQL+sql)
	file = filepath.Join(t.TempDir(), "postern.dump")
	require.NoError(t, localdb.Backup(t.Context(), url, file))
	return file
}

func TestRestore_SkipsAndReportsPrivilegesOfMissingRoles(t *testing.T) {
	t.Parallel()
	source, target := dbtest.URL(t), dbtest.URL(t)
	app, _ := createRole(t, source, "app")
	const missing = `"it's; $$ \gone"`
	file := backUpWith(t, source, `
		CREATE ROLE `+missing+`;
		GRANT USAGE ON SCHEMA postern TO `+app+`, `+missing+`;
		GRANT EXECUTE ON FUNCTION postern.emit TO `+app+`, `+missing+`;
		ALTER DEFAULT PRIVILEGES IN SCHEMA postern GRANT SELECT ON TABLES TO `+missing)
	execSQL(t, source, "DROP OWNED BY "+missing+"; DROP ROLE "+missing)

	warnings := mustRestore(t, target, file, false)
	for i := range warnings {
		warnings[i] = strings.Replace(warnings[i], "TABLES  TO", "TABLES TO", 1) // as pg_dump 15 writes it
	}
	const prefix = "Skipped (role " + missing + " does not exist): "
	assert.ElementsMatch(t, []string{
		prefix + "GRANT USAGE ON SCHEMA postern TO " + missing + ";",
		prefix + "GRANT ALL ON FUNCTION postern.emit() TO " + missing + ";",
		prefix + "ALTER DEFAULT PRIVILEGES FOR ROLE postern IN SCHEMA postern GRANT SELECT ON TABLES TO " + missing + ";",
	}, warnings)
	assert.Equal(t, queryText(t, source, checksumSQL), queryText(t, target, checksumSQL))
	assert.Equal(t, "1", queryText(t, strings.Replace(target, "postern@", app+"@", 1), "postern.emit()"))
	assert.Equal(t, "false", queryText(t, target, isEmitPublicSQL))
}

func TestRestore_IntoExistingSchemaWithoutDatabasePrivileges(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		schemaSQL        string
		expectedWarnings []string
	}{
		"owner": {"CREATE SCHEMA postern AUTHORIZATION $role", []string{"ALTER DEFAULT PRIVILEGES"}},
		"grantee": {
			"CREATE SCHEMA postern; GRANT USAGE, CREATE ON SCHEMA postern TO $role",
			[]string{"no privileges were granted.*GRANT USAGE ON SCHEMA", "ALTER DEFAULT PRIVILEGES"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, target := dbtest.URL(t), dbtest.URL(t)
			app, _ := createRole(t, source, "app")
			file := backUpWith(t, source, `
				COMMENT ON SCHEMA postern IS 'webhooks';
				GRANT USAGE ON SCHEMA postern TO `+app+`;
				ALTER DEFAULT PRIVILEGES IN SCHEMA postern GRANT SELECT ON TABLES TO `+app)
			role, roleURL := createRole(t, target, "restorer")
			execSQL(t, target, strings.ReplaceAll(c.schemaSQL, "$role", role))

			for _, overwrite := range []bool{false, true} {
				warnings := mustRestore(t, roleURL, file, overwrite)
				require.Len(t, warnings, len(c.expectedWarnings))
				for i, pattern := range c.expectedWarnings {
					assert.Regexp(t, pattern, warnings[i])
				}
				assert.Equal(t, queryText(t, source, checksumSQL), queryText(t, roleURL, checksumSQL))
				assert.Equal(t, "false", queryText(t, target, isEmitPublicSQL))
			}
		})
	}
}

func TestRestore_ClosesFunctionsToPublic(t *testing.T) {
	t.Parallel()
	file, target := backUpWith(t, dbtest.URL(t), "GRANT EXECUTE ON FUNCTION postern.emit TO PUBLIC"), dbtest.URL(t)
	assert.Equal(t, []string{"Skipped (a restore closes every function to PUBLIC): GRANT EXECUTE ON FUNCTION postern.emit() TO PUBLIC;"},
		mustRestore(t, target, file, false))
	assert.Equal(t, "false", queryText(t, target, isEmitPublicSQL))
}

func TestRestore_OverwriteKeepsAndReportsSchemaPublication(t *testing.T) {
	t.Parallel()
	url, file := createBackup(t)
	execSQL(t, url, "CREATE PUBLICATION warehouse FOR TABLES IN SCHEMA postern")
	warnings := mustRestore(t, url, file, true)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "publication warehouse")
	assert.Equal(t, "2", queryText(t, url, "SELECT count(*) FROM pg_publication_tables"))
}
