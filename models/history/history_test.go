package history_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
)

func TestListDeliveries_FiltersAndPaginates(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	first := d.AddReceiver(models.ReceiverInput{})
	d.AddReceiver(models.ReceiverInput{})
	delivered := d.SendEvent("a.one", `{"instance_id":"a1","n":5,"title":"Việt"}`)
	modeltest.RecordOutcomes(t, d, models.Delivered, modeltest.ClaimDueDeliveries(t, d)...)
	middle := time.Now()
	failed := d.SendEvent("a.two", `{"entry":{"instance_id":"a2","tags":["\u0e44\u0e17\u0e22"]},"other":"a1"}`)
	modeltest.RecordOutcomes(t, d, models.Failed, modeltest.ClaimDueDeliveries(t, d)...)
	pending := d.SendEvent("a.two", `{"nul":"\u0000","n":"5"}`)
	all := d.ListHistory(history.DeliveryFilter{})

	for _, c := range []struct {
		filter   history.DeliveryFilter
		expected []models.Receipt
	}{
		{history.DeliveryFilter{}, []models.Receipt{pending, pending, failed, failed, delivered, delivered}},
		{history.DeliveryFilter{ReceiverID: first.ID, Event: " A.Two "}, []models.Receipt{pending, failed}},
		{history.DeliveryFilter{State: "Failed"}, []models.Receipt{failed, failed}},
		{history.DeliveryFilter{ID: models.ID(all[0].ID)}, []models.Receipt{pending}},
		{history.DeliveryFilter{Until: middle}, []models.Receipt{delivered, delivered}},
		{history.DeliveryFilter{Since: middle, State: models.Delivered}, nil},
		{history.DeliveryFilter{DataField: "instance_id", DataValue: "a1"}, []models.Receipt{delivered, delivered}},
		{history.DeliveryFilter{DataField: "data.instance_id", DataValue: `"a1"`}, []models.Receipt{delivered, delivered}},
		{history.DeliveryFilter{DataField: "instance_id", DataValue: "A1"}, []models.Receipt{delivered, delivered}},
		{history.DeliveryFilter{DataValue: "Vie\u0323\u0302t"}, []models.Receipt{delivered, delivered}},
		{history.DeliveryFilter{DataValue: "a1", ReceiverID: first.ID}, []models.Receipt{failed, delivered}},
		{history.DeliveryFilter{DataField: "entry.tags", DataValue: "ไทย"}, []models.Receipt{failed, failed}},
		{history.DeliveryFilter{DataField: "n", DataValue: "5"}, []models.Receipt{pending, pending, delivered, delivered}},
		{history.DeliveryFilter{DataField: `x" ? (`, DataValue: `" || true`}, nil},
	} {
		var actual []models.Receipt
		for next := new(""); next != nil; {
			page, err := d.History.ListDeliveries(t.Context(), d.Main, c.filter, models.Paging{Cursor: *next, Limit: 1})
			require.NoError(t, err)
			for _, delivery := range page.Items {
				actual = append(actual, models.Receipt{ID: delivery.EventID, Deliveries: 2})
				assert.WithinDuration(t, middle, delivery.AcceptedAt, time.Minute)
			}
			next = page.Next
		}
		assert.Equal(t, c.expected, actual, "%+v", c.filter)
	}

	other, err := d.Sites.CreateSite(t.Context(), modeltest.Actor, "other")
	require.NoError(t, err)
	_, err = d.History.GetDelivery(t.Context(), other, all[0].ID)
	assert.True(t, models.IsKind(err, models.NotFound))
	assert.True(t, models.IsKind(d.Redelivery.ResendDelivery(t.Context(), other, modeltest.Actor, all[2].ID), models.NotFound))
	assert.True(t, models.IsKind(d.Redelivery.CancelDelivery(t.Context(), other, modeltest.Actor, all[0].ID), models.NotFound))
}

func TestDeadLetters_ListMarkReplayAndClear(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	d.AddReceiver(models.ReceiverInput{Contract: new("standard")})
	for i := range 6 {
		d.SendEvent("a", fmt.Sprintf(`{"n":%d,"pad":"%s"}`, i, strings.Repeat("x", 1_000_000)))
	}
	modeltest.RecordOutcomes(t, d, models.Failed, modeltest.ClaimDueDeliveries(t, d)...)

	page, err := d.History.ListDeadLetters(t.Context(), d.Main, history.DeadLetterFilter{}, models.Paging{})
	require.NoError(t, err)
	assert.Len(t, page.Items, 4, "large payloads end a page early")
	var ids []models.DeliveryID
	for letter, err := range d.History.IterateDeadLetters(t.Context(), d.Main, history.DeadLetterFilter{Cause: models.CauseRefused}) {
		require.NoError(t, err)
		require.True(t, d.GetDelivery(letter.DeliveryID).Body == letter.Payload)
		ids = append(ids, letter.ID)
	}
	require.Len(t, ids, 6)

	marked, err := d.History.MarkReplayed(t.Context(), d.Main, modeltest.Actor, history.DeadLetterFilter{IDs: ids[:2]})
	require.NoError(t, err)
	assert.EqualValues(t, 2, marked)
	assert.Zero(t, d.CountRows("queue"), "marking sends nothing")
	replay, err := d.Redelivery.ReplayDeadLetters(t.Context(), d.Main, modeltest.Actor, history.DeadLetterFilter{IDs: ids[1:3]}, false)
	require.NoError(t, err)
	assert.EqualValues(t, 2, replay.Replayed)
	assert.Equal(t, 2, d.CountRows("queue"))

	cleared, err := d.History.ClearDeadLetters(t.Context(), d.Main, modeltest.Actor, history.DeadLetterFilter{IDs: []models.DeliveryID{}})
	require.NoError(t, err)
	assert.Zero(t, cleared, "an empty selection selects nothing")
	cleared, err = d.History.ClearDeadLetters(t.Context(), d.Main, modeltest.Actor, history.DeadLetterFilter{Replayed: new(true)})
	require.NoError(t, err)
	assert.EqualValues(t, 3, cleared)
	left, err := d.History.CountDeadLetters(t.Context(), d.Main, history.DeadLetterFilter{}, 100)
	require.NoError(t, err)
	assert.EqualValues(t, 3, left)
	assert.Len(t, d.ListHistory(history.DeliveryFilter{}), 6, "the history is left alone")
}

func TestEventFilter_RejectsWildcard(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	_, err := d.History.ListDeliveries(t.Context(), d.Main, history.DeliveryFilter{Event: "content.*"}, models.Paging{})
	require.ErrorContains(t, err, "one whole event name")
	_, err = d.History.ListDeadLetters(t.Context(), d.Main, history.DeadLetterFilter{Event: "content.*"}, models.Paging{})
	require.ErrorContains(t, err, "one whole event name")
}
