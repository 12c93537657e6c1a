package history_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
)

func TestListEvents_FiltersAndPagesInBothDirections(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	newEvent := func(label, name, data string) models.NewEvent {
		return models.NewEvent{Name: name, Data: []byte(data), JobID: label}
	}
	other, err := d.Sites.CreateSite(t.Context(), modeltest.Actor, "other")
	require.NoError(t, err)
	_, _, err = d.Ingest.Emit(t.Context(), other, "batch", newEvent("x", "orders/create", `{"id":1}`))
	require.NoError(t, err)
	receipts, _, err := d.Ingest.EmitBatch(t.Context(), d.Main, "batch", []models.NewEvent{
		newEvent("a", "orders/create", `{"id":1}`), newEvent("b", "Orders/Create", `{"id":2}`), newEvent("c", "orders/created", `{"id":1}`),
	})
	require.NoError(t, err)
	d.Exec(`SELECT postern.emit('main', 'orders/create', '{"id":1}', 'sql', job_id => 'd')`)
	second := models.DeliveryID(receipts[1].ID).AcceptedAt()

	for _, c := range []struct {
		filter   history.EventFilter
		expected string
	}{
		{history.EventFilter{}, "dcba"},
		{history.EventFilter{Event: " ORDERS/create "}, "dba"},
		{history.EventFilter{Event: "orders"}, ""},
		{history.EventFilter{Event: "orders/create", Since: second}, "db"},
		{history.EventFilter{Until: second.Add(time.Microsecond)}, "ba"},
		{history.EventFilter{IdempotencyKey: " batch"}, "cba"},
		{history.EventFilter{IdempotencyKey: "Batch"}, ""},
		{history.EventFilter{IdempotencyKey: "batch", Event: "orders/create", Since: second}, "b"},
		{history.EventFilter{DataField: "id", DataValue: "1"}, "dca"},
		{history.EventFilter{DataValue: "1", Event: "orders/create"}, "da"},
		{history.EventFilter{DataValue: "1", IdempotencyKey: "sql"}, "d"},
	} {
		var older, newer string
		var page models.Page[models.Event]
		listPage := func(cursor string) (label string) {
			page, err = d.History.ListEvents(t.Context(), d.Main, c.filter, models.Paging{Cursor: cursor, Limit: 1})
			require.NoError(t, err)
			for _, event := range page.Items {
				label += event.JobID
				assert.Equal(t, models.DeliveryID(event.ID).AcceptedAt(), event.AcceptedAt)
			}
			return label
		}
		for cursor := new(""); cursor != nil; cursor = page.Next {
			newer = listPage(*cursor)
			older += newer
		}
		for page.Previous != nil {
			newer = listPage(*page.Previous) + newer
		}
		assert.Equal(t, []string{c.expected, c.expected}, []string{older, newer}, "%+v", c.filter)
	}
}
