package catalog_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/catalog"
	"postern/models/contract"
	"postern/models/modeltest"
	"postern/models/stores"
)

func emitNames(t *testing.T, store *stores.Stores, site models.Site, names ...string) {
	t.Helper()
	var events []models.NewEvent
	for _, name := range names {
		events = append(events, models.NewEvent{Name: name, Data: []byte(`{"card":"private"}`)})
	}
	_, _, err := store.Ingest.EmitBatch(t.Context(), site, "", events)
	require.NoError(t, err)
}

func listEventTypeNames(t *testing.T, store *stores.Stores, site models.Site, search string) (names []string) {
	t.Helper()
	for after := new(""); after != nil; {
		page, err := store.Catalog.ListEventTypes(t.Context(), site, search, *after)
		require.NoError(t, err)
		require.LessOrEqual(t, len(page.Items), 100)
		for _, item := range page.Items {
			names = append(names, item.Name)
		}
		after = page.Next
	}
	return names
}

func TestListEventTypes_ReturnsBuiltInAndSeenNamesOfOneSite(t *testing.T) {
	t.Parallel()
	store, site := modeltest.New(t)
	other, err := store.Sites.CreateSite(t.Context(), modeltest.Actor, "other")
	require.NoError(t, err)
	emitNames(t, store, site, "Order.Paid", "Order.Paid", "content.created")
	emitNames(t, store, other, "order.elsewhere")

	names := listEventTypeNames(t, store, site, "")
	assert.IsIncreasing(t, names)
	assert.Subset(t, names, []string{"Order.Paid", "content.created", "media.deleted", "progress", models.SystemEventFailing, models.TestEvent})
	assert.Equal(t, []string{"Order.Paid"}, listEventTypeNames(t, store, site, " ORDER. "))

	seen, err := store.Catalog.GetEventType(t.Context(), site, "Order.Paid")
	require.NoError(t, err)
	assert.True(t, seen.Seen)
	assert.Equal(t, "{}", seen.Example, "stored data is never the example")

	for _, name := range []string{"order.elsewhere", "", "a\x00b"} {
		_, err = store.Catalog.GetEventType(t.Context(), site, name)
		assert.True(t, models.IsKind(err, models.NotFound), "%q: %v", name, err)
	}
}

func TestListEventTypes_PaginatesManyNames(t *testing.T) {
	t.Parallel()
	store, site := modeltest.New(t)
	builtIn := len(listEventTypeNames(t, store, site, ""))
	for batch := range 3 {
		var names []string
		for i := range 700 {
			names = append(names, fmt.Sprintf("job.%04d", batch*700+i))
		}
		emitNames(t, store, site, names...)
	}

	names := listEventTypeNames(t, store, site, "")
	assert.Len(t, names, builtIn+2100)
	assert.IsIncreasing(t, names)

	first, err := store.Catalog.ListEventTypes(t.Context(), site, "job.2099", "")
	require.NoError(t, err)
	assert.Empty(t, first.Items, "one page looks at a bounded number of names")
	assert.Equal(t, []string{"job.2099"}, listEventTypeNames(t, store, site, "job.2099"))
	assert.Equal(t, []string{"progress"}, listEventTypeNames(t, store, site, "progress"))
}

func TestDescribeEventType_OverridesUntilReset(t *testing.T) {
	t.Parallel()
	store, site := modeltest.New(t)
	ctx, name := t.Context(), "content.published"
	builtIn, err := store.Catalog.GetEventType(ctx, site, name)
	require.NoError(t, err)

	for field, input := range map[string][2]string{"example": {"", "[1]"}, "description": {strings.Repeat("ก", 5001), "{}"}} {
		err := store.Catalog.DescribeEventType(ctx, site, modeltest.Actor, name, 0, input[0], input[1])
		require.Error(t, err)
		assert.Equal(t, field, models.ToPublicError(err).Field)
	}

	require.NoError(t, store.Catalog.DescribeEventType(ctx, site, modeltest.Actor, name, 0, "First", "{}"))
	require.NoError(t, store.Catalog.DescribeEventType(ctx, site, modeltest.Actor, name, 1, " เผยแพร่แล้ว ", "\ufeff{\r\n \"n\": 1.10}\r\n"))
	edited, err := store.Catalog.GetEventType(ctx, site, name)
	require.NoError(t, err)
	assert.Equal(t, "{\n \"n\": 1.10}", edited.Example)
	page, err := store.Catalog.ListEventTypes(ctx, site, name, "")
	require.NoError(t, err)
	assert.Equal(t, []catalog.EventType{{Name: name, Description: "เผยแพร่แล้ว", Origin: "Deewan", Edited: true}}, page.Items)

	other, err := store.Sites.CreateSite(ctx, modeltest.Actor, "other")
	require.NoError(t, err)
	elsewhere, err := store.Catalog.GetEventType(ctx, other, name)
	require.NoError(t, err)
	assert.Equal(t, builtIn.Description, elsewhere.Description)

	require.NoError(t, store.Catalog.ResetEventType(ctx, site, modeltest.Actor, name, 2))
	reset, err := store.Catalog.GetEventType(ctx, site, name)
	require.NoError(t, err)
	builtIn.Version = 3
	assert.Equal(t, builtIn, reset)

	entries, err := store.Audit.ListEntries(ctx, site, models.Paging{})
	require.NoError(t, err)
	require.Len(t, entries.Items, 3)
	assert.Equal(t, "event_type.reset", entries.Items[0].Action)
	assert.Equal(t, "event_type.updated", entries.Items[1].Action)
}

func TestBuildSamples_IncludesExampleUnderEveryContract(t *testing.T) {
	t.Parallel()
	samples, err := catalog.EventType{Name: "order.paid", Example: `{"n": 1.10}`}.BuildSamples(models.Site{Slug: "main"}, contract.All(), time.Now())
	require.NoError(t, err)
	require.Len(t, samples, len(contract.ListByKind(contract.KindFixed)))
	for _, sample := range samples {
		assert.Contains(t, sample.Body, `"data":{"n": 1.10}`)
		assert.Contains(t, sample.Body, `"order.paid"`)
		assert.Len(t, sample.Headers, len(sample.Contract.HeaderNames()))
	}
}
