package modeltest

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"postern/models/dbtest"
)

// DumpDatabase returns the output of pg_dump, as SQL text.
func DumpDatabase(t testing.TB, databaseURL string) string {
	t.Helper()
	program := dbtest.Program(t, "pg_dump", "install the PostgreSQL client programs")
	output, err := exec.CommandContext(t.Context(), program, "--dbname", databaseURL).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}
