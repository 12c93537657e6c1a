package catalog_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/audit"
	"postern/models/modeltest"
)

const eventName = "content.published"

func TestDescribeEventType_AcceptsOneOfConcurrentSaves(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	for version := range 2 { // version 0 has no row yet
		errs := make([]error, 4)
		var saves sync.WaitGroup
		for i := range errs {
			saves.Go(func() {
				errs[i] = d.Catalog.DescribeEventType(t.Context(), d.Main, modeltest.Actor, eventName, version, fmt.Sprint(version, i), "{}")
			})
		}
		saves.Wait()
		stored, err := d.Catalog.GetEventType(t.Context(), d.Main, eventName)
		require.NoError(t, err)
		for i, err := range errs {
			if stored.Description == fmt.Sprint(version, i) {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, "admin@example.com saved this event type first")
			}
		}
		assert.Equal(t, version+1, stored.Version)
	}
}

func TestResetEventType_NeverReusesVersion(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	ctx := t.Context()
	require.NoError(t, d.Catalog.DescribeEventType(ctx, d.Main, modeltest.Actor, eventName, 0, "First", "{}"))
	assert.True(t, models.IsKind(d.Catalog.ResetEventType(ctx, d.Main, modeltest.Actor, eventName, 0), models.Conflict))
	require.NoError(t, d.Catalog.ResetEventType(ctx, d.Main, modeltest.Actor, eventName, 1))
	require.NoError(t, d.Catalog.DescribeEventType(ctx, d.Main, modeltest.Actor, eventName, 2, "Second", "{}"))
	assert.True(t, models.IsKind(d.Catalog.DescribeEventType(ctx, d.Main, modeltest.Actor, eventName, 1, "Stale", "{}"), models.Conflict))
}

func TestDescribeEventType_AuditsOnlyChanges(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	ctx := t.Context()
	builtIn, err := d.Catalog.GetEventType(ctx, d.Main, eventName)
	require.NoError(t, err)
	require.NoError(t, d.Catalog.DescribeEventType(ctx, d.Main, modeltest.Actor, eventName, 0, builtIn.Description, builtIn.Example))
	require.NoError(t, d.Catalog.ResetEventType(ctx, d.Main, modeltest.Actor, eventName, 0))
	require.NoError(t, d.Catalog.DescribeEventType(ctx, d.Main, modeltest.Actor, eventName, 0, "New", builtIn.Example))
	require.NoError(t, d.Catalog.DescribeEventType(ctx, d.Main, modeltest.Actor, eventName, 1, " New ", builtIn.Example))

	stored, err := d.Catalog.GetEventType(ctx, d.Main, eventName)
	require.NoError(t, err)
	assert.Equal(t, 1, stored.Version)
	entries, err := d.Audit.ListEntries(ctx, d.Main, models.Paging{})
	require.NoError(t, err)
	require.Len(t, entries.Items, 1)
	assert.Equal(t, []audit.AuditChange{{Field: "description", Old: builtIn.Description, New: "New"}}, entries.Items[0].Changes)
}
