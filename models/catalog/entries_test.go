package catalog_test

import (
	"encoding/json/jsontext"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/audit"
	"postern/models/catalog"
	"postern/models/modeltest"
)

func putEntry(t *testing.T, d *modeltest.Database, name string, input catalog.EntryInput) catalog.EntryChange {
	t.Helper()
	change, err := d.Catalog.PutEntry(t.Context(), modeltest.Actor, name, input)
	require.NoError(t, err)
	return change
}

func TestPutEntry_ChangesOnlyGivenFields(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	input := catalog.EntryInput{
		Description: new(" Paid.\r\n"), Example: jsontext.Value(`{ "z": 1.50, "a": 12345678901234567890 }`), Schema: jsontext.Value(`{"type":"object"}`),
		Deprecated: new(true), CreatedByApply: true,
	}
	expected := catalog.Entry{
		Name: "invoice.paid", Description: "Paid.", Example: `{"z":1.50,"a":12345678901234567890}`, Schema: `{"type":"object"}`,
		Deprecated: true, CreatedByApply: true, Version: 1, UpdatedBy: modeltest.Actor,
	}
	assert.True(t, putEntry(t, d, " invoice.paid ", input).IsCreated)
	assert.Equal(t, catalog.EntryChange{Entry: expected, Changes: []audit.AuditChange{}}, putEntry(t, d, "invoice.paid", input))

	change := putEntry(t, d, "invoice.paid", catalog.EntryInput{Schema: jsontext.Value("null"), Deprecated: new(false)})
	assert.Equal(t, []string{"schema", "deprecated"}, audit.ListFieldNames(change.Changes))
	expected.Schema, expected.Deprecated, expected.Version = "", false, 2
	stored, err := d.Catalog.GetEntry(t.Context(), "invoice.paid")
	require.NoError(t, err)
	assert.Equal(t, expected, stored)

	for _, staleVersion := range []int{0, 1} {
		_, err = d.Catalog.PutEntry(t.Context(), modeltest.Actor, "invoice.paid", catalog.EntryInput{Version: &staleVersion})
		assert.True(t, models.IsKind(err, models.Conflict))
	}
	require.NoError(t, d.Catalog.DeleteEntry(t.Context(), modeltest.Actor, "invoice.paid"))
	assert.True(t, models.IsKind(d.Catalog.DeleteEntry(t.Context(), modeltest.Actor, "invoice.paid"), models.NotFound))
}

func TestPutEntry_RejectsInvalidFields(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	for _, test := range []struct{ name, example, schema, field, text string }{
		{"a b", "", "", "name", "event name must be"},
		{"postern.test", "", "", "name", "Only Postern"},
		{"a", `[]`, "", "example", "JSON object"},
		{"a", `{"a":1,"a":2}`, "", "example", "repeat"},
		{"a", "", `{"type":`, "schema", "JSON"},
		{"a", "", `[]`, "schema", "JSON object"},
		{"a", "", `{"properties":{"id":{"type":"strng"}}}`, "schema", "#/properties/id/type"},
		{"a", "", `{"properties":{"id":"string"}}`, "schema", "#/properties/id "},
		{"a", "", `{"items":{"$ref":"#/$defs/item"}}`, "schema", "not a JSON pointer"},
		{"a", "", `{"$ref":"other.json"}`, "schema", "fetches nothing"},
		{"a", "", strings.Repeat(`{"items":`, 200) + "true" + strings.Repeat("}", 200), "schema", "deeper"},
		{"a", "", `{"title":"` + strings.Repeat("a", 256<<10) + `"}`, "schema", "256 KiB"},
	} {
		_, err := d.Catalog.PutEntry(t.Context(), modeltest.Actor, test.name, catalog.EntryInput{Example: []byte(test.example), Schema: []byte(test.schema)})
		assert.ErrorContains(t, err, test.text)
		assert.True(t, models.IsKind(err, models.Invalid) && models.HasFieldError(err, test.field), "%v", err)
	}
}
