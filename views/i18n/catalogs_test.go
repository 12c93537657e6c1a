package i18n

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"flag"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/message"
)

var update = flag.Bool("update", false, "add missing messages to the catalogs, with empty translations, and remove unused ones")

var (
	verbPattern = regexp.MustCompile(`%(\.\d+)?(?:\[(\d+)\])?([a-z])`)
	tagPattern  = regexp.MustCompile(`</?(a|strong|code|em|span|kbd|abbr)\b[^>]*>`)
)

func TestCatalogs_HaveExactlyTheSourceMessages(t *testing.T) {
	messages := listMessages(t)
	require.Contains(t, messages, message.Text("Save receiver"), "a view's text")
	require.Contains(t, messages, message.Text("The receiver was deleted."), "an error's format")
	for _, locale := range Locales[1:] {
		expected := map[message.Text]string{}
		var missing []message.Text
		for _, text := range messages {
			if expected[text] = locale.getCatalog()[text]; expected[text] == "" {
				missing = append(missing, text)
			}
		}
		if *update {
			encoded, err := json.Marshal(expected, json.Deterministic(true), jsontext.WithIndent("  "))
			require.NoError(t, err)
			require.NoError(t, os.WriteFile("catalogs/"+locale.Tag.String()+".json", append(encoded, '\n'), 0o600))
			continue
		}
		unused := slices.DeleteFunc(slices.Sorted(maps.Keys(locale.getCatalog())), func(text message.Text) bool { return expected[text] == locale.getCatalog()[text] })
		assert.Zero(t, len(missing), "%s lacks translations (run this test with -update), such as %q", locale.Tag, missing[:min(len(missing), 5)])
		assert.Empty(t, unused, "%s has unused messages (run this test with -update)", locale.Tag)
	}
}

// listPlaceholders returns the verbs of format, each with the number of its argument, and its HTML tags.
func listPlaceholders(format string) []string {
	placeholders, number := tagPattern.FindAllString(format, -1), 0
	for _, match := range verbPattern.FindAllStringSubmatch(strings.ReplaceAll(format, "%%", ""), -1) {
		if number++; match[2] != "" {
			number, _ = strconv.Atoi(match[2])
		}
		placeholders = append(placeholders, strconv.Itoa(number)+match[1]+match[3])
	}
	slices.Sort(placeholders)
	return placeholders
}

func TestCatalogs_KeepPlaceholdersAndTags(t *testing.T) {
	for _, locale := range Locales[1:] {
		for text, translation := range locale.getCatalog() {
			source, forms := string(text), []string{translation}
			if singular, _, isPlural := strings.Cut(source, "|"); isPlural && strings.Contains(singular, "%s") {
				source, forms = singular, strings.Split(translation, "|")
			}
			for _, form := range forms {
				if form != "" {
					assert.Equal(t, listPlaceholders(source), listPlaceholders(form), "%s: %q", locale.Tag, text)
				}
			}
		}
	}
}
