package i18n

import (
	"go/ast"
	"go/constant"
	"go/types"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"

	"postern/models"
	"postern/models/contract"
	"postern/models/message"
	"postern/static"
)

// The errors of these packages reach only the API and the command line.
var englishOnlyPackages = regexp.MustCompile(`^postern/(web/.+|models/(ingest|localdb|dburl))$`)

var loadPackages = sync.OnceValues(func() ([]*packages.Package, error) {
	config := &packages.Config{Mode: packages.NeedName | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo}
	return packages.Load(config, "postern/models/...", "postern/scheduler/...", "postern/views/...", "postern/web/...")
})

// walkSource calls visit for each node of the source, and descends while that returns true.
func walkSource(t *testing.T, visit func(*packages.Package, ast.Node) bool) {
	t.Helper()
	loaded, err := loadPackages()
	require.NoError(t, err)
	for _, pkg := range loaded {
		require.Empty(t, pkg.Errors)
		for _, file := range pkg.Syntax {
			ast.Inspect(file, func(node ast.Node) bool { return visit(pkg, node) })
		}
	}
}

// getConstant returns the value of node if it is a constant string, and whether its type is message.Text.
func getConstant(pkg *packages.Package, node ast.Node) (value string, isConstant, isText bool) {
	expression, _ := node.(ast.Expr)
	typed := pkg.TypesInfo.Types[expression]
	if typed.Value == nil || typed.Value.Kind() != constant.String {
		return "", false, false
	}
	return constant.StringVal(typed.Value), true, typed.Type.String() == "postern/models/message.Text"
}

// findErrorFormat returns the format of node if it calls a function like models.NewError.
func findErrorFormat(pkg *packages.Package, node ast.Node) ast.Expr {
	call, isCall := node.(*ast.CallExpr)
	if !isCall {
		return nil
	}
	signature, isFunction := pkg.TypesInfo.TypeOf(call.Fun).(*types.Signature)
	if !isFunction || signature.Results().String() != "(*postern/models.Error)" {
		return nil
	}
	index := slices.IndexFunc(slices.Collect(signature.Params().Variables()), func(v *types.Var) bool { return v.Name() == "format" })
	if index < 0 {
		return nil
	}
	return call.Args[index]
}

// listMessages returns every text that the pages can show, sorted.
func listMessages(t *testing.T) []message.Text {
	t.Helper()
	texts := slices.Concat(static.ScriptMessages, listBuiltInTexts())
	walkSource(t, func(pkg *packages.Package, node ast.Node) bool {
		if format := findErrorFormat(pkg, node); format != nil && !englishOnlyPackages.MatchString(pkg.PkgPath) {
			value, _, _ := getConstant(pkg, format)
			texts = append(texts, value)
		}
		value, isConstant, isText := getConstant(pkg, node)
		if isText {
			texts = append(texts, value)
		}
		return !isConstant
	})
	var messages []message.Text
	for _, text := range texts {
		if strings.ContainsFunc(verbPattern.ReplaceAllString(text, ""), isASCIILetter) {
			messages = append(messages, message.Text(text))
		}
	}
	slices.Sort(messages)
	return slices.Compact(messages)
}

func isASCIILetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

func listBuiltInTexts() (texts []string) {
	events := slices.Clone(models.SystemEvents)
	for _, c := range contract.All() {
		texts, events = append(texts, c.Summary), append(events, c.Events...)
	}
	for _, event := range events {
		texts = append(texts, event.Description)
	}
	return texts
}
