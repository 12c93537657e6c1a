package web_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/history"
	"postern/models/modeltest"
	"postern/models/redelivery"
	"postern/models/testsupport"
	"postern/views"
	"postern/web/browsertest"
)

func (f *recoveryFixture) listRecoveries() []redelivery.Recovery {
	f.t.Helper()
	page, err := f.Store.Redelivery.ListRecoveries(f.t.Context(), f.Site, f.receiver.ID, models.Paging{})
	require.NoError(f.t, err)
	return page.Items
}

func TestStartRecovery_IncludesOnlyConfirmedDeliveries(t *testing.T) {
	t.Parallel()
	f := newRecoveryFixture(t)
	operator, path := f.SignInAs(models.Operator), f.Path(views.RecoveryPath(f.receiver.ID))
	f.createDeadLetters("content.created", 2)
	preview := operator.Get(path + "?kind=resend&count=true")
	require.Contains(t, preview.Body, "Resend 2 failed deliveries?")
	confirmed := []string{"url_id", readHiddenValue(t, preview, "url_id"), "before", readHiddenValue(t, preview, "before")}
	f.createDeadLetters("content.updated", 1)

	assert.Equal(t, http.StatusForbidden, f.SignInAs(models.Viewer).Get(path+"?kind=resend&count=true").Status)
	assert.Equal(t, http.StatusForbidden, operator.Get(path+"?kind=backfill&count=true").Status)
	assert.Equal(t, http.StatusForbidden, operator.Post(path+"?kind=backfill", confirmed...).Status)
	assert.Contains(t, operator.Get(path+"?kind=retry&count=true").Body, "No delivery from that time is waiting for a retry.")
	assert.Equal(t, http.StatusUnprocessableEntity, operator.Post(path+"?kind=replay", confirmed...).Status)
	assert.Contains(t, operator.Post(path+"?kind=resend").Body, "Count first, and then confirm.")
	backwards := operator.Get(path + "?kind=resend&count=true&since=2027-02-01T10:00&until=2027-01-01T10:00")
	assert.Contains(t, backwards.Body, "is before its start")
	assert.Contains(t, backwards.Body, `value="2027-02-01T10:00"`)

	f.updateReceiver(f.receiver, models.ReceiverInput{URL: new(modeltest.GetFullURL(f.receiver.URL) + "/moved")})
	moved := operator.Post(path+"?kind=resend", confirmed...)
	assert.Equal(t, http.StatusConflict, moved.Status)
	assert.Contains(t, moved.Body, "no longer the one that was confirmed")
	f.updateReceiver(f.receiver, models.ReceiverInput{URL: new(modeltest.GetFullURL(f.receiver.URL)), Enabled: new(false)})
	assert.Contains(t, operator.Post(path+"?kind=resend", confirmed...).Body, "The receiver is disabled.")
	require.Empty(t, f.listRecoveries())

	f.updateReceiver(f.receiver, models.ReceiverInput{Enabled: new(true)})
	f.acceptRequests()
	require.Equal(t, http.StatusSeeOther, operator.Post(path+"?kind=resend", confirmed...).Status)
	testsupport.WaitUntil(t, "the recovery to finish", func() bool { return f.listRecoveries()[0].State == redelivery.RecoveryDone })
	assert.EqualValues(t, 2, f.listRecoveries()[0].Done, "the later failure was not confirmed")
	f.waitForAcceptedBodies(2)
}

func TestRecoveries_EnforceSiteAndRole(t *testing.T) {
	t.Parallel()
	f := newRecoveryFixture(t)
	f.emitEvents("media.created", 3)
	f.updateReceiver(f.receiver, models.ReceiverInput{Events: &[]string{}, Paused: new(true), MaxInFlight: new(1)})
	backfill, err := f.Store.Redelivery.StartRecovery(t.Context(), f.Site, modeltest.Actor, redelivery.RecoveryInput{Kind: redelivery.RecoverBackfill, ReceiverID: f.receiver.ID})
	require.NoError(t, err)
	cancel := "/recoveries/" + backfill.ID.String() + "/cancel"

	other, err := f.Store.Sites.CreateSite(t.Context(), modeltest.Actor, "other")
	require.NoError(t, err)
	otherSiteAdmin := f.SignInGuest(other, models.Admin, "stranger")
	assert.Equal(t, http.StatusNotFound, otherSiteAdmin.Get(views.SitePath("other", views.RecoveryPath(f.receiver.ID))).Status)
	assert.Equal(t, http.StatusNotFound, otherSiteAdmin.Post(views.SitePath("other", cancel)).Status)
	assert.Equal(t, http.StatusForbidden, f.SignInAs(models.Operator).Post(f.Path(cancel)).Status)
	assert.Equal(t, redelivery.RecoveryRunning, f.listRecoveries()[0].State)
}

func TestRecoveryPage_UsesBrowserTimeZone(t *testing.T) {
	t.Parallel()
	browser, f := browsertest.New(t), newRecoveryFixture(t)
	f.createDeadLetters("content.published", 3)
	f.acceptRequests()
	page := browser.Open(f.SignInAs(models.Operator), "/healthz")
	page.SetTimeZone("Asia/Bangkok")
	page.Navigate(f.Path(views.RecoveryPath(f.receiver.ID)))
	page.WaitForText("Times are in Asia/Bangkok.")
	page.WaitForText("<b>Search</b> index")
	page.CheckRendering("recover-empty")

	// Read as UTC, this would be six hours from now.
	hourAgo := time.Now().Add(-time.Hour).Truncate(time.Minute)
	inBangkok := hourAgo.In(time.FixedZone("", 7*60*60))
	page.WaitUntil(`document.querySelector("#since").value = "` + inBangkok.Format("2006-01-02T15:04") + `"`)
	page.ClickLabel("Count first")
	page.WaitForText("Resend 3 failed deliveries?")
	assert.Contains(t, page.GetText(".facts"), "Destination\n"+f.receiver.URL.String()+"\n")
	assert.Contains(t, page.GetText(".facts"), inBangkok.Format("From Jan 2, 2006, 3:04"))
	assert.Empty(t, f.listRecoveries())
	page.CheckRendering("recover-confirm")

	page.WaitUntil(`document.activeElement.matches("h3")`)
	page.PressKeys("\t\r")
	page.WaitForText("3 of 3 queued")
	f.waitForAcceptedBodies(3)
	assert.WithinDuration(t, hourAgo, f.listRecoveries()[0].Since, 0)
}

func TestRecoveryPage_BackfillsAndCancels(t *testing.T) {
	t.Parallel()
	browser, f := browsertest.New(t), newRecoveryFixture(t)
	f.acceptRequests()
	f.emitEvents("media.created", 4)
	f.updateReceiver(f.receiver, models.ReceiverInput{Events: &[]string{}, Paused: new(true), MaxInFlight: new(1), Description: new(longThai + longThai)})
	page := browser.Open(f.SignInAs(models.Admin), f.Path(views.RecoveryPath(f.receiver.ID)))
	backfill := func(action string) {
		page.Click("[value=backfill]")
		page.ClickLabel("Count first")
		page.ClickLabel(action)
	}

	backfill("Backfill 4 events")
	page.WaitForText("1 of 4 queued")
	page.CheckRendering("recover-running")

	f.Intercept(func(w http.ResponseWriter, r *http.Request, app http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/progress") {
			panic(http.ErrAbortHandler)
		}
		app.ServeHTTP(w, r)
	})
	page.WaitForText("The progress could not be loaded.")
	f.Intercept(nil)
	page.WaitForNoText("The progress could not be loaded.")

	page.ClickLabel("Cancel")
	page.WaitForText("Cancelled by admin (portal).")
	f.updateReceiver(f.receiver, models.ReceiverInput{Paused: new(false)})
	f.waitForAcceptedBodies(1)

	backfill("Backfill 3 events")
	page.WaitForText("3 of 3 queued")
	f.waitForAcceptedBodies(4)
	page.CheckRendering("recover-done")
	page.Click("[value=backfill]")
	page.ClickLabel("Count first")
	page.WaitForText("This receiver missed no stored event in that time.")
}

func TestRecoveryPage_IncludesDeliveredEventsOnRequest(t *testing.T) {
	t.Parallel()
	browser, f := browsertest.New(t), newRecoveryFixture(t)
	f.acceptRequests()
	f.emitEvents("content.created", 2)
	testsupport.WaitUntil(t, "2 successful deliveries", func() bool {
		page, err := f.Store.History.ListDeliveries(t.Context(), f.Site, history.DeliveryFilter{State: models.Delivered}, models.Paging{})
		return err == nil && len(page.Items) == 2
	})
	f.updateReceiver(f.receiver, models.ReceiverInput{URL: new(modeltest.GetFullURL(f.receiver.URL) + "/moved")})

	page := browser.Open(f.SignInAs(models.Admin), f.Path(views.RecoveryPath(f.receiver.ID)+"?kind=backfill&count=true"))
	page.WaitForText("2 events to an earlier URL, left out.")
	page.CheckRendering("recovery-delivered")
	page.Click("#include_delivered")
	page.ClickLabel("Backfill 2 events")
	f.waitForAcceptedBodies(4)
}

func TestDeadLettersPage_ReplaysCancelledDeliveriesOnRequest(t *testing.T) {
	t.Parallel()
	browser, f := browsertest.New(t), newRecoveryFixture(t)
	f.updateReceiver(f.receiver, models.ReceiverInput{Paused: new(true)})
	f.emitEvents("content.created", 1)
	pending, err := f.Store.History.ListDeliveries(t.Context(), f.Site, history.DeliveryFilter{}, models.Paging{})
	require.NoError(t, err)
	require.NoError(t, f.Store.Redelivery.CancelDelivery(t.Context(), f.Site, modeltest.Actor, pending.Items[0].ID))
	f.updateReceiver(f.receiver, models.ReceiverInput{Paused: new(false)})
	f.acceptRequests()

	page := browser.Open(f.SignInAs(models.Operator), f.Path("/dead-letters"))
	page.ClickLabel("Replay all")
	page.Click(":popover-open .primary")
	page.WaitForText("Left out as cancelled: 1 dead letter.")
	require.Empty(t, f.listRecoveries())
	page.ClickLabel("Replay all")
	page.Click("#include-cancelled")
	page.CheckRendering("replay-cancelled")
	page.Click(":popover-open .primary")
	f.waitForAcceptedBodies(1)
}
