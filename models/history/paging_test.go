package history_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/audit"
	"postern/models/history"
	"postern/models/modeltest"
)

// assertPagesReverse follows Next to the last page, and expects Previous to return through the same pages.
func assertPagesReverse[T any](t *testing.T, list func(models.Paging) (models.Page[T], error)) {
	t.Helper()
	var pages []models.Page[T]
	for cursor := new(""); cursor != nil; cursor = pages[len(pages)-1].Next {
		page, err := list(models.Paging{Cursor: *cursor, Limit: 3})
		require.NoError(t, err)
		pages = append(pages, page)
	}
	require.Greater(t, len(pages), 2)
	page := pages[len(pages)-1]
	for _, expected := range slices.Backward(pages[:len(pages)-1]) {
		require.NotNil(t, page.Previous)
		var err error
		page, err = list(models.Paging{Cursor: *page.Previous, Limit: 3})
		require.NoError(t, err)
		assert.Equal(t, expected, page)
	}
	assert.Nil(t, page.Previous)
}

func TestPaging_PreviousReversesNext(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	for range 8 {
		d.AddReceiver(models.ReceiverInput{})
	}
	d.SendEvent("a", `{"a":"needle"}`)
	d.SendEvent("a", `{}`)
	d.SendEvent("a", `{"a":"needle"}`)
	modeltest.RecordOutcomes(t, d, models.Failed, modeltest.ClaimDueDeliveries(t, d)...)

	for _, filter := range []history.DeliveryFilter{{}, {DataValue: "needle"}} {
		assertPagesReverse(t, func(paging models.Paging) (models.Page[models.Delivery], error) {
			return d.History.ListDeliveries(t.Context(), d.Main, filter, paging)
		})
	}
	assertPagesReverse(t, func(paging models.Paging) (models.Page[history.DeadLetter], error) {
		return d.History.ListDeadLetterSummaries(t.Context(), d.Main, history.DeadLetterFilter{}, paging)
	})
	assertPagesReverse(t, func(paging models.Paging) (models.Page[audit.AuditEntry], error) {
		return d.Audit.ListEntries(t.Context(), d.Main, paging)
	})
}
