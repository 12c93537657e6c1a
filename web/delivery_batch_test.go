package web_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/testsupport"
	"postern/scheduler"
)

func (f *webhooksFixture) emitWithoutWaiting(data string) {
	_, _, err := f.Store.Ingest.Emit(f.t.Context(), f.Site, "", modeltest.NewEvent("content.updated", data))
	require.NoError(f.t, err)
}

func (f *webhooksFixture) waitForDeliveriesInState(state models.State, count int) (deliveries []models.Delivery) {
	testsupport.WaitUntil(f.t, "the deliveries", func() bool {
		page, err := f.Store.History.ListDeliveries(f.t.Context(), f.Site, history.DeliveryFilter{State: state}, models.Paging{})
		require.NoError(f.t, err)
		deliveries = page.Items
		return len(deliveries) == count
	})
	return deliveries
}

func TestDeliveryDrawer_ShowsBatchMembersAndTheirBody(t *testing.T) {
	f := newWebhooksFixture(t)
	f.addReceiver("Build hook", models.ReceiverInput{
		Contract: new("custom"), Template: new(`{"changed":{{events[*].data.n}}}`), Batch: models.NewNullable(&models.Batch{QuietSeconds: 3600, MaxEvents: 2}),
	})
	for _, data := range []string{`{"n":1}`, `{"n":2}`, `{"n":3}`} {
		f.emitWithoutWaiting(data)
	}
	delivered := f.waitForDeliveriesInState(models.Delivered, 2)
	page := f.openDelivery(models.Viewer, delivered[0])
	assert.Contains(t, page.GetText("#delivery-batch"), "2 deliveries in one request")
	assert.Contains(t, page.GetText("#row-"+delivered[1].ID.String()), "In batch")
	page.WaitForText("Waiting for its batch")
	page.ClickLabel("Exact bytes")
	assert.Equal(t, `{"changed":[1,2]}`, page.GetText("#exact-body code"))
	page.CheckRendering("delivery-batch")

	page.Click("#batch-members a")
	waitForTextIn(page, "#delivery", delivered[1].ID.String())
}

func TestPages_DescribePollingReceiverWithoutURLOrStatus(t *testing.T) {
	f := newWebhooksFixture(t)
	receiver, _, err := f.Store.Receivers.CreateReceiver(t.Context(), f.Site, modeltest.Actor, models.ReceiverInput{Transport: new(models.TransportPoll)})
	require.NoError(t, err)
	f.emitWithoutWaiting(`{}`)
	f.emitWithoutWaiting(`{}`)
	page := f.openPage(models.Admin, "")
	page.WaitForText("Has not polled yet")
	page.WaitForText("Waiting for a poll")

	target, err := f.Store.Receivers.GetTarget(t.Context(), f.Site, receiver.ID)
	require.NoError(t, err)
	poller := scheduler.NewPoller(scheduler.PollerConfig{Stores: f.Store})
	require.NoError(t, poller.Poll(t.Context(), target, 1, 0, func(items []models.PolledItem) error {
		return poller.Acknowledge(t.Context(), target, []models.DeliveryID{items[0].DeliveryID})
	}))
	page = f.openDelivery(models.Viewer, f.waitForDeliveriesInState(models.Delivered, 1)[0])
	page.WaitForText("Last polled")
	assert.Contains(t, page.GetText("#attempt-1"), "Acknowledged")
	assert.Regexp(t, `Recorded URL\s+Polling`, page.GetText("#delivery"))
	page.CheckRendering("delivery-polling")
}
