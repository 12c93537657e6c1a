package history_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/redelivery"
)

func TestSearchData_ComposedAndDecomposedAreEqual(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.AddReceiver(models.ReceiverInput{})
	spellings := []string{"Vi\u1ec7t", "Vie\u0323\u0302t", "Vi\u00ea\u0323t"}
	for _, spelling := range append(spellings, `Vie\u0302\u0323t`, "Viet") {
		d.SendEvent("a", `{"`+spelling+`":"`+spelling+`"}`)
	}
	for _, spelling := range spellings {
		assert.Len(t, d.ListHistory(history.DeliveryFilter{DataField: spelling, DataValue: spelling}), 4, "%+q", spelling)
	}
}

func TestFindEventWindow_IsBoundedByBytes(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.AddReceiver(models.ReceiverInput{})
	var ids []models.ID
	for range 7 {
		ids = append(ids, d.SendEvent("a", `{"a":"needle","b":"`+strings.Repeat("x", 1_000_000)+`"}`).ID)
	}
	window, err := history.FindEventWindow(d.DB.WithContext(t.Context()), d.Main.ID, models.NewIDRange(time.Time{}, time.Time{}))
	require.NoError(t, err)
	assert.Equal(t, ids[4], window.From)

	assert.Len(t, d.ListHistory(history.DeliveryFilter{DataValue: "needle"}), 7)
	assertPagesReverse(t, func(paging models.Paging) (models.Page[models.Delivery], error) {
		return d.History.ListDeliveries(t.Context(), d.Main, history.DeliveryFilter{DataValue: "needle"}, paging)
	})
	input := redelivery.RecoveryInput{Kind: redelivery.RecoverBackfill, ReceiverID: d.AddReceiver(models.ReceiverInput{}).ID}
	recovery, err := d.Redelivery.PreviewRecovery(t.Context(), d.Main, modeltest.Actor, input)
	require.NoError(t, err)
	assert.EqualValues(t, 7, recovery.Total)
}

func TestSearchData_ReturnsCursorIfNotAdmittedInTime(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.AddReceiver(models.ReceiverInput{})
	d.SendEvent("a", `{"a":"needle"}`)
	search := history.DeliveryFilter{DataValue: "needle"}
	var page models.Page[models.Delivery]
	require.NoError(t, d.DB.RunHeavyRead(t.Context(), d.Main.ID, func() (err error) {
		assert.Len(t, d.ListHistory(history.DeliveryFilter{}), 1, "a list call does not wait")
		page, err = d.History.ListDeliveries(t.Context(), d.Main, search, models.Paging{})
		return err
	}))
	assert.Empty(t, page.Items)
	require.NotNil(t, page.Next)

	page, err := d.History.ListDeliveries(t.Context(), d.Main, search, models.Paging{Cursor: *page.Next})
	require.NoError(t, err)
	assert.Len(t, page.Items, 1)
}
