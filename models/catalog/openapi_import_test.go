package catalog_test

import (
	"encoding/json/v2"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/catalog"
	"postern/models/modeltest"
)

func TestImportOpenAPI_ResolvesReferencesAndRepeatsWithoutChange(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	document, err := os.ReadFile("testdata/openapi.yaml")
	require.NoError(t, err)
	putEntry(t, d, "ping", catalog.EntryInput{Description: new("Old."), Example: []byte(`{"kept":true}`)})
	importDocument := func(dryRun bool) catalog.ImportResult {
		result, err := d.Catalog.ImportOpenAPI(t.Context(), modeltest.Actor, document, dryRun)
		require.NoError(t, err)
		return result
	}
	added := []string{"invoice.paid", "invoice.voided", "folder.created"}
	assert.Equal(t, catalog.ImportResult{Added: added, Changed: []string{"ping"}, DryRun: true}, importDocument(true))
	assert.Equal(t, catalog.ImportResult{Added: added, Changed: []string{"ping"}}, importDocument(false))
	assert.Equal(t, catalog.ImportResult{Unchanged: append(added, "ping")}, importDocument(false))

	entries, err := d.Catalog.ListAllEntries(t.Context())
	require.NoError(t, err)
	require.Len(t, entries, 4)
	folder, paid, voided, ping := entries[0], entries[1], entries[2], entries[3]
	const invoiceSchema = `{"type":"object","required":["id"],"properties":{"id":{"type":"string","examples":["in_1"]},` +
		`"total":{"type":"integer","example":100,"description":"In cents."},"$ref":{"const":{"$ref":"data.json"}}}}`
	assert.Equal(t, catalog.Entry{
		Name: "invoice.paid", Description: "An invoice was paid.", Example: `{"id":"in_2","total":12345678901234567890}`, Schema: invoiceSchema,
		Version: 1, UpdatedBy: modeltest.Actor,
	}, paid)
	assert.True(t, voided.Deprecated)
	assert.EqualValues(t, invoiceSchema, voided.Schema, "the envelope is removed")
	assert.EqualValues(t, `{"id":"in_1","total":100,"$ref":{"$ref":"data.json"}}`, voided.Example)
	assert.Equal(t, []string{"A ping.", `{"kept":true}`}, []string{ping.Description, string(ping.Example)})

	var schema jsonschema.Schema
	require.NoError(t, json.Unmarshal([]byte(folder.Schema), &schema))
	resolved, err := schema.Resolve(nil)
	require.NoError(t, err)
	nestFolders := func(name any) any {
		return map[string]any{"parent": map[string]any{"parent": map[string]any{"name": name}}}
	}
	assert.NoError(t, resolved.Validate(nestFolders("a")))
	assert.Error(t, resolved.Validate(nestFolders(1)))
}

func TestImportOpenAPI_RejectsWholeDocument(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	const valid = "webhooks:\n  valid: {post: {}}\n"
	buildDocument := func(schema string) string {
		return valid + "  invalid: {post: {requestBody: {content: {application/json: {schema: " + schema + "}}}}}\n"
	}
	exponential, tooMany := buildDocument("{$ref: '#/s0'}")+"s40: {}\n", valid
	for i := range 40 {
		exponential += fmt.Sprintf("s%d: {anyOf: [{$ref: '#/s%d'}, {$ref: '#/s%[2]d'}]}\n", i, i+1)
	}
	for i := range catalog.MaxEntries {
		tooMany += fmt.Sprintf("  e%d: {post: {}}\n", i)
	}
	for document, expected := range map[string]string{
		"":                                    "no webhooks",
		`{"openapi":"3.0.3","paths":{}}`:      "no webhooks",
		"webhooks: [":                         "cannot be read",
		valid + "  a b: {post: {}}":           `webhooks["a b"]: The event name must be`,
		valid + "  a: {}":                     "no operation",
		valid + "  a: {$ref: '#/webhooks/a'}": "leads back to itself",

		buildDocument("{$ref: 'schemas.yaml#/Invoice'}"): `webhooks["invalid"]: The $ref "schemas.yaml#/Invoice" is outside the document`,
		buildDocument("{$ref: '#/missing'}"):             "not a JSON pointer",
		buildDocument("{type: text}"):                    "#/type",

		exponential: "256 KiB",
		tooMany:     "at most 2000",
		strings.Repeat(" ", catalog.MaxDocumentBytes+1): "16 MiB",
	} {
		_, err := d.Catalog.ImportOpenAPI(t.Context(), modeltest.Actor, []byte(document), false)
		assert.ErrorContains(t, err, expected)
		assert.False(t, models.IsKind(err, models.Internal))
	}
	entries, err := d.Catalog.ListAllEntries(t.Context())
	require.NoError(t, err)
	assert.Empty(t, entries)
}
