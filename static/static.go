// Package static holds the pages' styles and scripts. Every page loads all of css/ and js/.
package static

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"regexp"
	"strings"
)

//go:embed css js htmx *.svg
var files embed.FS

// root contains a hash of all files, so browsers may cache its URLs indefinitely.
var root = func() string {
	hash := sha256.New()
	for _, name := range glob("*.svg", "*/*") {
		content, _ := files.ReadFile(name) // the name comes from the same embedded tree
		hash.Write(content)
	}
	return fmt.Sprintf("/static/%.6x/", hash.Sum(nil))
}()

// The names of the files that every page loads.
var (
	Styles  = glob("css/*.css")
	Scripts = glob("js/*.js")
)

// ScriptMessages are the literals that the scripts pass to translate.
var ScriptMessages = func() (texts []string) {
	pattern := regexp.MustCompile(`\btranslate\("([^"\\]+)"`)
	for _, name := range Scripts {
		script, _ := files.ReadFile(name) // the name comes from the same embedded tree
		for _, match := range pattern.FindAllSubmatch(script, -1) {
			texts = append(texts, string(match[1]))
		}
	}
	return texts
}()

func glob(patterns ...string) (names []string) {
	for _, pattern := range patterns {
		matches, _ := fs.Glob(files, pattern) // fails only on a malformed pattern
		names = append(names, matches...)
	}
	return names
}

// URL returns the versioned URL of the file name.
func URL(name string) string { return root + name }

// Serve handles /static/VERSION/NAME. During an upgrade, a page from another replica may request another
// version: it gets the current file with Cache-Control: no-store.
func Serve(w http.ResponseWriter, r *http.Request) {
	_, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/static/"), "/")
	if path.Ext(name) == "" {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if strings.HasPrefix(r.URL.Path, root) {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, name)
}
