package migrations

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"io/fs"
	"strings"
)

// minSchemaVersionSQL defines the version of the last incompatible migration as a constant, which costs
// the claims that check it nothing.
const minSchemaVersionSQL = `
	CREATE OR REPLACE FUNCTION postern.min_schema_version() RETURNS integer LANGUAGE sql IMMUTABLE RETURN %d;
	-- schema version %d
`

// postern.emit is left out: its privileges are the operator's, and replacing a function keeps them.
const revokeSQL = `
	DO $$ BEGIN
		EXECUTE (SELECT 'REVOKE ALL ON FUNCTION ' || string_agg(oid::regprocedure::text, ', ') || ' FROM PUBLIC'
		         FROM pg_proc WHERE pronamespace = 'postern'::regnamespace AND proname <> 'emit');
	END $$;
`

// installFunctions replaces every SQL function, unless the stored checksum says that they are current.
// The files run in name order, so a function that calls another one needs a quoted body ($$).
func installFunctions(ctx context.Context, tx *sql.Tx, files fs.FS, migrations []migration) error {
	script, err := buildFunctionScript(files, migrations)
	if err != nil {
		return err
	}
	checksum := fmt.Sprintf("checksum of all functions: %x", sha256.Sum256([]byte(script)))
	var storedChecksum sql.NullString
	err = tx.QueryRowContext(ctx, `SELECT obj_description(to_regproc('postern.min_schema_version'), 'pg_proc')`).Scan(&storedChecksum)
	if err != nil || storedChecksum.String == checksum {
		return err
	}
	_, err = tx.ExecContext(ctx, script+`COMMENT ON FUNCTION postern.min_schema_version IS '`+checksum+`'`)
	return err
}

func buildFunctionScript(files fs.FS, migrations []migration) (string, error) {
	minVersion := 0
	for _, m := range migrations {
		if m.isIncompatible() {
			minVersion = m.version
		}
	}
	var script strings.Builder
	script.WriteString("SET LOCAL check_function_bodies = off;")
	fmt.Fprintf(&script, minSchemaVersionSQL, minVersion, migrations[len(migrations)-1].version)
	fileNames, err := fs.Glob(files, "functions/*.sql")
	if err != nil {
		return "", err
	}
	for _, fileName := range fileNames {
		text, err := fs.ReadFile(files, fileName)
		if err != nil {
			return "", err
		}
		script.Write(text)
	}
	return script.String() + revokeSQL, nil
}
