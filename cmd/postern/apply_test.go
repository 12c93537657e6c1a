package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestApply_AppliesDocumentedFileInAnyEncoding(t *testing.T) {
	t.Parallel()
	_, section, _ := strings.Cut(readDoc(t, "customers.md"), "## Keep the configuration in git")
	_, example, _ := strings.Cut(section, "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	sh := newExternalDatabaseShell(t).withEnv("BILLING_URL=http://127.0.0.1:9/hunter2", "BILLING_TOKEN=hunter2")
	sh.writeFile("postern.yaml", []byte(example))

	assert.Regexp(t, `postern.yaml: line 13: .*--allow-destination`, sh.mustFail("apply", "postern.yaml"))

	sh = sh.withEnv("POSTERN_ALLOW_DESTINATION=127.0.0.1")
	assert.Contains(t, sh.mustRun("apply", "postern.yaml", "--dry-run"), "Dry run: 3 to create, 1 to update, 0 to delete.")
	assert.Contains(t, sh.mustRun("apply", "postern.yaml"), "3 created, 1 updated, 0 deleted.")

	exported := sh.mustRun("export")
	assert.Contains(t, exported, "external_id: billing")
	assert.NotContains(t, exported, "hunter2")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(exported, "\n", "\r\n"))
	require.NoError(t, err)
	assert.Equal(t, "No changes.", sh.withStdin(utf16).mustRun("apply", "-", "--prune"))
	assert.Equal(t, "No changes.", sh.mustRun("apply", sh.writeFile("windows.yaml", []byte("\ufeff"+strings.ReplaceAll(example, "\n", "\r\n")))))
}
