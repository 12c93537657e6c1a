package main

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	// relativeLinkPattern matches a path, which has no scheme's colon, and its anchor.
	relativeLinkPattern = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	headingPattern      = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuationPattern  = regexp.MustCompile(`[^\w -]`)
)

// listAnchors derives anchors from a page's headings as GitHub does.
func listAnchors(text string) (names []string) {
	for _, heading := range headingPattern.FindAllStringSubmatch(text, -1) {
		names = append(names, strings.ReplaceAll(punctuationPattern.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

func TestDocs_LinksResolve(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	for i, path := range pages {
		pages[i] = filepath.Base(path)
		assert.Contains(t, readDoc(t, "../README.md"), "](docs/"+pages[i]+")", "the README lists every page")
	}
	for _, page := range append(pages, "../README.md", "../CHANGELOG.md") {
		for _, link := range relativeLinkPattern.FindAllStringSubmatch(readDoc(t, page), -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page)))
			_, err := os.Stat("../../docs/" + target)
			if assert.NoError(t, err, page) && link[2] != "" {
				assert.Contains(t, listAnchors(readDoc(t, target)), link[2], "%s links to %s", page, target)
			}
		}
	}
}
