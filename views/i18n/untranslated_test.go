package i18n

import (
	"go/ast"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/a-h/templ/parser/v2"
	"github.com/a-h/templ/parser/v2/visitor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

func TestTemplates_HaveNoUntranslatedText(t *testing.T) {
	fileNames, err := filepath.Glob("../*.templ")
	require.NoError(t, err)
	require.NotEmpty(t, fileNames)
	wordPattern := regexp.MustCompile(`(^|[^&\w])[A-Za-z]{2}`) // not an entity
	for _, fileName := range fileNames {
		file, err := parser.Parse(fileName)
		require.NoError(t, err)
		v := visitor.New()
		v.Text = func(text *parser.Text) error {
			assert.NotRegexp(t, wordPattern, text.Value, "%s: pass the text to tr or markup", fileName)
			return nil
		}
		v.ConstantAttribute = func(attribute *parser.ConstantAttribute) error {
			if slices.Contains([]string{"aria-label", "title", "alt", "placeholder", "data-label"}, attribute.Key.String()) {
				assert.NotRegexp(t, wordPattern, attribute.Value, "%s: pass the attribute to tr", fileName)
			}
			return nil
		}
		require.NoError(t, file.Visit(v))
	}
}

// A string that starts with a capitalised word and a lower-case one is taken for page text.
func TestPageCode_HasNoUntranslatedSentences(t *testing.T) {
	sentencePattern := regexp.MustCompile(`^ ?[A-Z][a-z']*[:,]? [a-z]`)
	walkSource(t, func(pkg *packages.Package, node ast.Node) bool {
		if pkg.PkgPath != "postern/views" && pkg.PkgPath != "postern/web" || findErrorFormat(pkg, node) != nil {
			return false
		}
		value, isConstant, isText := getConstant(pkg, node)
		if isConstant && !isText && !strings.Contains(value, "\n") {
			assert.NotRegexp(t, sentencePattern, value, "%s: give it the type message.Text", pkg.Fset.Position(node.Pos()))
		}
		return !isConstant
	})
}
