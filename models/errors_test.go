package models

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJoinErrors_KeepsFirstErrorOfEachField(t *testing.T) {
	urlErr, filterErr := InvalidField("url", "a", "first %d", 1), InvalidField("filter", "b", "second")
	joined := ToPublicError(JoinErrors(nil, urlErr, JoinErrors(InvalidField("url", "c", "third"), filterErr)))

	assert.Equal(t, []*Error{urlErr, filterErr}, joined.ListFieldErrors())
	assert.Equal(t, "a", joined.Code)
	assert.EqualError(t, joined, "first 1")
	assert.Len(t, urlErr.ListFieldErrors(), 1, "the arguments are not modified")
	assert.NoError(t, JoinErrors(nil, nil))
}

func TestJoinErrors_OtherErrorTakesPrecedence(t *testing.T) {
	for _, expected := range []error{errors.New("connection lost"), NewNotFoundError("site")} {
		assert.Same(t, expected, JoinErrors(InvalidField("url", "a", "invalid"), expected))
	}
}

func TestErrorCodes_HaveOneFormatEach(t *testing.T) {
	fileSet, formats := token.NewFileSet(), map[string]string{}
	resourceNameIndexes := map[string]int{"NewNotFoundError": 0, "ParseID": 0, "database.OrNotFound": 1, "registerByID": 1}
	checkCall := func(node ast.Node) bool {
		call, isCall := node.(*ast.CallExpr)
		if !isCall {
			return true
		}
		name := strings.TrimPrefix(types.ExprString(call.Fun), "models.")
		if index, found := resourceNameIndexes[name]; found {
			if resourceName := evaluateString(call.Args[index]); resourceName != "" && resourceName != "id" {
				assert.NotEqual(t, "not_found", NewNotFoundError(resourceName).Code, "add %q to notFoundErrors", resourceName)
			}
		}
		if name != "NewError" && name != "InvalidField" {
			return true
		}
		position := fileSet.Position(call.Pos())
		code, format := evaluateString(call.Args[1]), evaluateString(call.Args[2])
		if code == "" && position.Filename == filepath.FromSlash("../models/errors.go") {
			return true // one constructor calls the other
		}
		assert.Regexp(t, `^[a-z][a-z0-9]*(_[a-z0-9]+)*$`, code, "%s: code must be a snake_case literal", position)
		assert.NotEmpty(t, format, "%s: format must be a literal", position)
		assert.NotEqual(t, "%s", format, "%s: format must be translatable text", position)
		if expected, seen := formats[code]; seen {
			assert.Equal(t, expected, format, "%s: code %s has another format elsewhere", position, code)
		}
		formats[code] = format
		return true
	}
	require.NoError(t, filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != ".." && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(fileSet, path, nil, parser.SkipObjectResolution)
		if err == nil {
			ast.Inspect(file, checkCall)
		}
		return err
	}))
	assert.Contains(t, formats, "invalid_cursor", "calls in models were found")
	assert.Contains(t, formats, "unknown_field", "calls in other packages were found")
}

// evaluateString returns the value of a string literal or a sum of them, and "" for any other expression.
func evaluateString(expression ast.Expr) string {
	switch expression := expression.(type) {
	case *ast.BasicLit:
		text, _ := strconv.Unquote(expression.Value)
		return text
	case *ast.BinaryExpr:
		if left, right := evaluateString(expression.X), evaluateString(expression.Y); left != "" && right != "" {
			return left + right
		}
	}
	return ""
}
