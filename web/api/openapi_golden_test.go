package api_test

import (
	"encoding/json/jsontext"
	"flag"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"postern/web/webtest"
)

const goldenDocumentPath = "testdata/openapi.json"

var updateGolden = flag.Bool("update", false, "rewrite "+goldenDocumentPath+" from the served document")

// Go type names are the schema names, so a rename in Go can break generated clients.
func TestOpenAPI_MatchesGoldenFile(t *testing.T) {
	origin := webtest.New(t).URL
	response, err := httpClient.Get(origin + "/api/v1/openapi.json")
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	document := jsontext.Value(body)
	require.NoError(t, document.Canonicalize(jsontext.WithIndent("  ")))
	actual := strings.Replace(string(document), origin, "https://postern.example", 1) + "\n"

	if *updateGolden {
		require.NoError(t, os.WriteFile(goldenDocumentPath, []byte(actual), 0o644))
	}
	expected, err := os.ReadFile(goldenDocumentPath)
	require.NoError(t, err)
	require.Equal(t, string(expected), actual, "if the change is intended, run: go test ./web/api -run Golden -update")
}
