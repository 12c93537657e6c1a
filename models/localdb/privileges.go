package localdb

import (
	"fmt"
	"regexp"
	"strings"
)

// statementMarker starts each message that names a statement. Any other message that follows it is
// the reason why that statement had no effect, in whichever language the server uses.
const statementMarker = "postern-statement: "

// A role that may use an object but not grant on it gets a warning from GRANT, not an error, and
// PL/pgSQL cannot catch a warning. So the outcome is read from the messages.
const applyPrivilegesSQL = `
DECLARE
	statement text;
	routine regprocedure;
BEGIN
	SET LOCAL client_min_messages = warning;
	FOREACH statement IN ARRAY ARRAY[%s]::text[] LOOP
		RAISE INFO '` + statementMarker + `%%', translate(statement, E'\n', ' ');
		BEGIN
			EXECUTE statement;
		EXCEPTION WHEN undefined_object OR insufficient_privilege OR invalid_grant_operation OR syntax_error THEN
			RAISE WARNING '%%', SQLERRM; -- syntax_error: a privilege that this version lacks, such as MAINTAIN
		END;
	END LOOP;
	FOR routine IN SELECT oid FROM pg_proc
	               WHERE pronamespace = 'postern'::regnamespace AND has_function_privilege('public', oid, 'EXECUTE') LOOP
		RAISE INFO '` + statementMarker + `GRANT EXECUTE ON FUNCTION %% TO PUBLIC;', routine;
		RAISE WARNING 'a restore closes every function to PUBLIC';
		EXECUTE format('REVOKE ALL ON ROUTINE %%s FROM PUBLIC', routine);
	END LOOP;
END`

// privilegeStatementPattern leaves out SET SESSION AUTHORIZATION, so the new owner makes every grant.
var privilegeStatementPattern = regexp.MustCompile(`(?m)^(GRANT|REVOKE|ALTER DEFAULT PRIVILEGES) ([^";]|"[^"]*")*;`)

// buildPrivilegeScript returns SQL that runs each privilege statement of dumpedSQL, and skips those that cannot apply.
func buildPrivilegeScript(dumpedSQL string) string {
	var literals []string
	for _, statement := range privilegeStatementPattern.FindAllString(dumpedSQL, -1) {
		literals = append(literals, quoteLiteral(statement))
	}
	return "DO " + quoteLiteral(fmt.Sprintf(applyPrivilegesSQL, strings.Join(literals, ", "))) + ";\n"
}

// quoteLiteral relies on standard_conforming_strings, which restoreSetupSQL turns on.
func quoteLiteral(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// listSkippedPrivileges returns one warning for each statement that psql's stderr shows as skipped.
func listSkippedPrivileges(stderr string) (warnings []string) {
	var statement string
	for line := range strings.Lines(stderr) {
		_, message, _ := strings.Cut(strings.TrimSpace(line), ":  ") // after the severity
		if next, isMarker := strings.CutPrefix(message, statementMarker); isMarker {
			statement = next
		} else if statement != "" {
			warnings = append(warnings, fmt.Sprintf("Skipped (%s): %s", message, statement))
			statement = ""
		}
	}
	return warnings
}
