package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// flagRowPattern matches a table's flag, its variable and, where it is a value, its default.
var flagRowPattern = regexp.MustCompile("(?m)^\\| `--([a-z-]+)[^`]*` \\| `(POSTERN_[A-Z_]+)` \\| (?:`([^`]+)` \\|)?")

func readDoc(t *testing.T, name string) string {
	text, err := os.ReadFile("../../docs/" + name)
	require.NoError(t, err)
	return string(text)
}

func parseDocumentedFlags(text string) (flags []string) {
	for _, row := range flagRowPattern.FindAllStringSubmatch(text, -1) {
		flags = append(flags, strings.Join(row[1:], " "))
	}
	return flags
}

// The flags of serve, which include all that commands share, are in configuration.md. The rest are
// under their command in cli.md.
func TestDocs_MatchCommandsAndFlags(t *testing.T) {
	t.Parallel()
	sections := map[string]string{}
	for _, section := range strings.Split(readDoc(t, "cli.md"), "\n## `postern ")[1:] {
		name, text, _ := strings.Cut(section, "`")
		sections[name] = text
	}
	settings := parseDocumentedFlags(readDoc(t, "configuration.md"))

	for _, command := range newParser().Model.Leaves(false) {
		section, found := sections[command.Path()]
		require.True(t, found, "cli.md has no section for %s", command.Path())
		delete(sections, command.Path())

		var commandFlags []string
		for _, flag := range command.Flags {
			require.Len(t, flag.Envs, 1)
			row := flag.Name + " " + flag.Envs[0] + " " + flag.Default
			if flag.Group != nil && command.Name != "serve" {
				assert.Contains(t, settings, row)
			} else {
				commandFlags = append(commandFlags, row)
			}
		}
		if command.Name == "serve" {
			assert.ElementsMatch(t, commandFlags, settings)
		} else {
			assert.ElementsMatch(t, commandFlags, parseDocumentedFlags(section), command.Path())
		}
	}
	assert.Empty(t, sections, "cli.md describes commands that do not exist")
}

func TestDeployFiles_UseDocumentedVariables(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"Dockerfile", "compose.yaml", "postern.service"} {
		variables := regexp.MustCompile(`POSTERN_[A-Z_]+`).FindAllString(readDoc(t, "deploy/"+name), -1)
		require.NotEmpty(t, variables)
		for _, variable := range variables {
			assert.Contains(t, readDoc(t, "configuration.md"), "| `"+variable+"` |", name)
		}
	}
}
