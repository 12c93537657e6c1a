package catalog_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/catalog"
	"postern/models/modeltest"
	"postern/models/settings"
)

func TestListEventTypes_CatalogReplacesBuiltInEventsAndKeepsSiteDescriptions(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	ctx := t.Context()
	d.SendEvent("invoice.paid", `{}`)
	d.SendEvent("debug", `{}`)
	require.NoError(t, d.Catalog.DescribeEventType(ctx, d.Main, modeltest.Actor, "invoice.paid", 0, "The site's.", `{"site":1}`))
	putEntry(t, d, "invoice.paid", catalog.EntryInput{Description: new("The catalog's."), Example: []byte(`{"catalog":1}`), Schema: []byte(`{}`)})
	putEntry(t, d, "user.created", catalog.EntryInput{Description: new("First.\n\nSecond."), Deprecated: new(true)})

	page, err := d.Catalog.ListEventTypes(ctx, d.Main, "", "")
	require.NoError(t, err)
	assert.Equal(t, []catalog.EventType{
		{Name: "debug", Seen: true},
		{Name: "invoice.paid", Description: "The site's.", InCatalog: true, Seen: true, Edited: true},
		{Name: "user.created", Description: "First.", InCatalog: true, Deprecated: true},
	}, slices.DeleteFunc(page.Items, func(t catalog.EventType) bool { return t.Origin == catalog.SystemOrigin }))

	example, err := d.Catalog.GetExample(ctx, d.Main, "invoice.paid")
	require.NoError(t, err)
	assert.Equal(t, `{"site":1}`, string(example.Data))
	require.NoError(t, d.Catalog.ResetEventType(ctx, d.Main, modeltest.Actor, "invoice.paid", 1))
	example, err = d.Catalog.GetExample(ctx, d.Main, "invoice.paid")
	require.NoError(t, err)
	assert.Equal(t, `{"catalog":1}`, string(example.Data))
	_, err = d.Catalog.GetExample(ctx, d.Main, "content.published")
	assert.True(t, models.HasFieldError(err, "event"))
}

func TestListEventTypes_OmitsEventsOfContractsNotOnOffer(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	_, err := d.Settings.UpdateSettings(t.Context(), modeltest.Actor, settings.SettingsInput{Contracts: &[]string{"standard"}})
	require.NoError(t, err)
	page, err := d.Catalog.ListEventTypes(t.Context(), d.Main, "content.", "")
	require.NoError(t, err)
	assert.Empty(t, page.Items)
}

func TestChooseCheckEvent_PrefersSubscribedCatalogEntry(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	for name, isDeprecated := range map[string]bool{"invoice.created": true, "invoice.paid": false, "user.created": false} {
		putEntry(t, d, name, catalog.EntryInput{Deprecated: &isDeprecated})
	}
	for expected, subscriptions := range map[string][]string{"invoice.paid": nil, "user.created": {"user.*"}, "other": {"other"}} {
		name, err := d.Catalog.ChooseCheckEvent(t.Context(), models.Receiver{Events: subscriptions})
		require.NoError(t, err)
		assert.Equal(t, expected, name)
	}
}

func TestScanEmittedNames_ReachesEverySiteAndDropsStaleNames(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	ctx := t.Context()
	scanNames := func(runCount int) []catalog.UncataloguedName {
		for range runCount {
			require.NoError(t, d.Catalog.ScanEmittedNames(ctx))
		}
		names, err := d.Catalog.ListUncataloguedNames(ctx)
		require.NoError(t, err)
		return names
	}
	// More sites, and more names, than one run reads.
	d.Exec(`INSERT INTO postern.sites (slug) SELECT 's' || n FROM generate_series(1, 1500) n`)
	d.Exec(`
		INSERT INTO postern.events (site_id, id, name, data, occurred_at, test)
		SELECT id, gen_random_uuid(), 'known' || n, '{}', now(), false FROM postern.sites, generate_series(1, 6) n`)
	d.Exec(`SELECT postern.emit('s1500', 'late', '{}'), postern.emit('main', 'early', '{}'), postern.emit('main', 'postern.test', '{}')`)
	assert.Empty(t, scanNames(1), "there is no catalog")

	for n := range 6 {
		putEntry(t, d, fmt.Sprint("known", n+1), catalog.EntryInput{})
	}
	early, late := catalog.UncataloguedName{Name: "early", SiteSlug: "main"}, catalog.UncataloguedName{Name: "late", SiteSlug: "s1500"}
	assert.Equal(t, []catalog.UncataloguedName{early}, scanNames(1))
	assert.Equal(t, []catalog.UncataloguedName{early, late}, scanNames(1))
	putEntry(t, d, "early", catalog.EntryInput{})
	assert.Equal(t, []catalog.UncataloguedName{late}, scanNames(0))
	d.Exec(`DELETE FROM postern.events WHERE name = 'late'`)
	assert.Empty(t, scanNames(2))
}

func TestListSchemaFields_FlattensNestedAndRecursiveSchemas(t *testing.T) {
	fields, isTruncated := catalog.EventType{
		Schema: `{
		"allOf": [{"required": ["id"]}, {"properties": {"id": {"type": "string", "format": "uuid", "description": "The id."}}}],
		"properties": {
			"lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}},
			"state": {"enum": ["open", 1], "deprecated": true},
			"payer": {"oneOf": [{"properties": {"email": {}}, "required": ["email"]}, {"type": "string"}, {"type": "null"}]}},
		"$defs": {"Line": {"type": "object", "required": ["parts"], "properties": {"parts": {"type": "array", "items": {"$ref": "#/$defs/Line"}}}}}}`,
	}.ListSchemaFields()
	assert.False(t, isTruncated)
	assert.Equal(t, []catalog.SchemaField{
		{Path: "id", Description: "The id.", Types: []string{"string"}, Constraints: []string{"format: uuid"}, Required: true},
		{Path: "lines", Types: []string{"object[]"}},
		{Path: "lines[].parts", Types: []string{"Line[]"}, Required: true},
		{Path: "state", Values: []string{`"open"`, "1"}, Deprecated: true},
		{Path: "payer", Types: []string{"string", "null"}},
		{Path: "payer.email"},
	}, fields)
}
