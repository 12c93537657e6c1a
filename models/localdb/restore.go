package localdb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
)

// ErrHasData is returned by Restore if the database has Postern's tables and overwrite is false.
var ErrHasData = errors.New("the database already holds Postern data")

// inspectTargetSQL returns whether the schema has tables, the objects outside it that would be dropped
// with its contents, and the publications that would publish the restored tables.
const inspectTargetSQL = `
SELECT EXISTS (SELECT FROM pg_class WHERE relnamespace = to_regnamespace('postern')),
       ARRAY(SELECT DISTINCT pg_describe_object(classid, objid, objsubid)
             FROM pg_depend
             WHERE deptype IN ('n', 'a')
               AND (pg_identify_object(refclassid, refobjid, 0)).schema = 'postern'
               AND (classid = 'pg_publication_rel'::regclass
                    OR coalesce((pg_identify_object(classid, objid, 0)).schema,
                                (pg_identify_object_as_address(classid, objid, 0)).object_names[1]) <> 'postern')),
       ARRAY(SELECT DISTINCT quote_ident(pubname) FROM pg_publication_tables WHERE schemaname = 'postern')`

// restoreSetupSQL keeps an existing schema, with its owner, privileges and publications: the role may
// lack the privilege to create one, which even CREATE SCHEMA IF NOT EXISTS needs.
const restoreSetupSQL = `
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SET client_min_messages = error;
SELECT set_config(name, '0', false) FROM pg_settings
WHERE name IN ('statement_timeout', 'lock_timeout', 'idle_in_transaction_session_timeout', 'transaction_timeout');
BEGIN;
DO $$ BEGIN
	IF to_regnamespace('postern') IS NULL THEN CREATE SCHEMA postern; END IF;
END $$;
`

// emptySchemaSQL skips objects that belong to another one, such as identity sequences.
const emptySchemaSQL = `
DO $$ DECLARE statement text; BEGIN
	FOREACH statement IN ARRAY ARRAY(
		SELECT format('DROP %s IF EXISTS %s CASCADE', replace(o.type, 'statistics object', 'statistics'), o.identity)
		FROM pg_depend d, pg_identify_object(d.classid, d.objid, 0) o
		WHERE d.refclassid = 'pg_namespace'::regclass AND d.refobjid = 'postern'::regnamespace AND d.deptype = 'n'
		  AND NOT EXISTS (SELECT FROM pg_depend owner
		                  WHERE (owner.classid, owner.objid, owner.objsubid) = (d.classid, d.objid, 0) AND owner.deptype IN ('i', 'e'))
	) LOOP
		EXECUTE statement;
	END LOOP;
END $$;
`

// Restore loads a backup in one transaction: if anything fails, the database is unchanged. The objects
// belong to the role that restores them. warnings lists the privileges that could not be applied, and
// the publications whose subscribers need attention.
func Restore(ctx context.Context, databaseURL, path string, overwrite bool) (warnings []string, err error) {
	c, err := connectDirect(ctx, databaseURL)
	if err != nil {
		return nil, err
	}
	defer c.close(ctx)
	backup, err := openArchive(ctx, path)
	if err != nil {
		return nil, err
	}
	var hasTables bool
	var dependents, publications []string
	if err := c.conn.QueryRow(ctx, inspectTargetSQL).Scan(&hasTables, &dependents, &publications); err != nil {
		return nil, err
	}
	setupSQL := restoreSetupSQL
	switch {
	case !overwrite && hasTables:
		return nil, ErrHasData
	case overwrite && len(dependents) > 0:
		return nil, fmt.Errorf("--overwrite would also drop %s: drop that first, and create it again afterwards", strings.Join(dependents, ", "))
	case overwrite:
		setupSQL += emptySchemaSQL
	}
	if warnings, err = c.loadArchive(ctx, backup, setupSQL); err != nil {
		return nil, err
	}
	for _, name := range publications {
		warnings = append(warnings, "The publication "+name+" now publishes the restored tables, and its subscribers still have the old rows: "+
			"empty their copies, then run ALTER SUBSCRIPTION ... REFRESH PUBLICATION.")
	}
	return warnings, nil
}

// loadArchive pipes the archive through psql, so that setupSQL and the privileges share its transaction.
// COMMIT follows only a complete read: psql's --single-transaction would commit a truncated file.
func (c *client) loadArchive(ctx context.Context, backup archive, setupSQL string) (warnings []string, err error) {
	privileges, err := backup.readPrivileges(ctx)
	if err != nil {
		return nil, err
	}
	psql := c.newCommand(ctx, backup.programs, "psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse")
	script, err := psql.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := psql.Start(); err != nil {
		return nil, err
	}
	if _, err = io.WriteString(script, setupSQL); err == nil {
		err = backup.writeObjects(ctx, script)
	}
	if err == nil {
		_, err = io.WriteString(script, buildPrivilegeScript(privileges)+"COMMIT;\n")
	}
	_ = script.Close()
	psqlErr := psql.wrapError(psql.Wait())
	if psqlErr != nil && errors.Is(err, syscall.EPIPE) { // only a consequence of psql's exit
		return nil, psqlErr
	}
	return listSkippedPrivileges(psql.stderr.String()), errors.Join(err, psqlErr)
}

// CheckUnused returns an error if a Postern process is connected to the external database.
func CheckUnused(ctx context.Context, databaseURL string) error {
	c, err := connectDirect(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer c.close(ctx)
	var isUsed bool
	err = c.conn.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM pg_stat_activity
		               WHERE datname = current_database() AND application_name = 'postern' AND pid <> pg_backend_pid())`).Scan(&isUsed)
	if isUsed {
		return errors.New("`postern serve` is connected to this database: stop every replica first")
	}
	return err
}
