package database_test

import (
	"go/scanner"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pgx caches a statement's result columns, so a * fails on a running replica once a migration adds a column.
func TestQueries_NameTheirColumns(t *testing.T) {
	// "FROM (SELECT *," only adds a column to a subquery, whose own columns are named.
	star := regexp.MustCompile(`(^|[^(])(SELECT|RETURNING) +\*|\(SELECT \* |\b[a-z]+\.\*(,| FROM|\s*.$)`)
	paths, err := filepath.Glob("../*/*.go")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		source, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.NotContains(t, string(source), "clause.Returning{}", path)
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile(path, -1, len(source)), source, nil, 0)
		for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
			if kind == token.STRING && !strings.Contains(literal, "content.*") {
				assert.NotRegexp(t, star, literal, path)
			}
		}
	}
}
