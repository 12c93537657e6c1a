package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/web/browsertest"
)

func TestRegions_FailAndRetryIndependently(t *testing.T) {
	f := newWebhooksFixture(t)
	f.addReceiver("Search index", models.ReceiverInput{})
	f.emitEvent("content.published", `{}`)
	page := f.openPage(models.Viewer, "")
	for name, routeFault := range routeFaults {
		for failing, other := range map[string]string{"receivers": "history", "history": "receivers"} {
			f.injectRouteFault("/"+failing, routeFault.fault)
			page.Navigate(f.Path(""))
			region := ".region:has(> #" + failing + ")"
			waitForTextIn(page, region, "The "+failing+" could not be loaded.")
			waitForTextIn(page, "#"+other, "Search index")
			assert.Contains(t, page.GetText(region), routeFault.expectedMessage)
			assert.NotRegexp(t, "yet|Loading", page.GetText(region))
			if name == "server error" && failing == "history" {
				page.CheckRendering("history-failed")
			}

			f.Intercept(nil)
			page.ClickLabel("Try again")
			waitForTextIn(page, "#"+failing, "Search index")
			page.WaitForNoText("could not be loaded")
		}
	}
}

func TestRegions_ReportDatabaseOutageAndRecover(t *testing.T) {
	f := newWebhooksFixture(t)
	f.addReceiver("Search index", models.ReceiverInput{})
	f.emitEvent("content.published", `{}`)
	page := f.openPage(models.Viewer, "")
	waitForTextIn(page, "#history", "Delivered")
	begin, end := f.PrepareOutage()
	begin()
	page.TypeText("#find", "index")
	regions := []string{".region:has(> #receivers)", ".region:has(> #history)"}
	page.ClickLabel("Reload history")
	for _, region := range regions {
		waitForTextIn(page, region, "The database is not responding.")
		waitForTextIn(page, region, "Try again")
	}

	end()
	// The first retry may use a pooled connection that the outage closed.
	page.WaitUntil(`!document.querySelector(".htmx-request") &&
		[...document.querySelectorAll("[data-try-again]")].filter(e => e.checkVisibility()).map(e => e.click()).length === 0`)
	for _, region := range regions {
		waitForTextIn(page, region, "Search index")
		assert.NotContains(t, page.GetText(region), "not responding")
	}
}

func TestHistory_RefreshTimeoutKeepsRowsAndShowsError(t *testing.T) {
	f := newWebhooksFixture(t)
	receiver := f.addReceiver("Search index", models.ReceiverInput{Paused: new(true)})
	f.emitEvent("content.published", `{}`)
	page := f.openPage(models.Viewer, "")
	waitForTextIn(page, "#history", "Pending")
	f.injectRouteFault("/history", func(http.ResponseWriter) { <-t.Context().Done() })
	browsertest.Eval[int](page, "htmx.config.defaultTimeout = 200")
	waitForTextIn(page, "#history-panel", "took too long")
	assert.Contains(t, page.GetText("#history"), "content.published")

	browsertest.Eval[int](page, "htmx.config.defaultTimeout = 0")
	f.Intercept(nil)
	page.Click("#history-panel [data-try-again]")
	page.WaitUntil(`document.querySelector("#history-panel .region-failure").hidden`)
	f.updateReceiver(receiver, models.ReceiverInput{Paused: new(false)})
	waitForTextIn(page, "#history", "Delivered")
}

func TestHistory_ReloadPreservesEditsAndFocus(t *testing.T) {
	f := newWebhooksFixture(t)
	receiver := f.addReceiver("Before", models.ReceiverInput{Paused: new(true)})
	for i := range 26 {
		f.emitEvent(fmt.Sprint("event.", i), `{}`)
	}
	page := f.openEditor(receiver)
	page.TypeText("#description", "Unsaved")
	page.ClickLabel("media.created")

	page.ClickLabel("Reload history")
	page.ClickLabel("Older")
	waitForCount(page, "#deliveries tbody tr", 1)
	page.SelectOption("#state", "failed")
	page.ClickLabel("Show all deliveries")
	waitForCount(page, "#deliveries tbody tr", 25)

	for i, selector := range []string{"#description", "#event", "#deliveries [id^=row-resend]"} {
		browsertest.Eval[bool](page, fmt.Sprintf("((window.focused = document.querySelector(%q)).focus(), true)", selector))
		name := fmt.Sprint("fresh.", i)
		f.emitEvent(name, `{}`)
		waitForTextIn(page, "#history", name)
		assert.True(t, browsertest.Eval[bool](page, "document.activeElement === focused"), selector)
	}
	saveForm(page)
	assert.Equal(t, "Unsaved", f.getReceiver(receiver).Description)
	assert.Equal(t, []string{"media.created"}, f.getReceiver(receiver).Events)
}

func TestHistory_AppliesFilters(t *testing.T) {
	f := newWebhooksFixture(t)
	f.addReceiver("Content", models.ReceiverInput{Events: &[]string{"content.*"}})
	media := f.addReceiver("Media", models.ReceiverInput{Events: &[]string{"media.*"}})
	published := f.emitEvent("content.published", `{"instance_id":"a1"}`)[0]
	created := f.emitEvent("media.created", `{"media_id":"a1"}`)[0]
	f.setResponse(http.StatusNotFound, "")
	deleted := f.emitEvent("content.deleted", `{"instance_id":"b2"}`)[0]
	page := f.openPage(models.Viewer, "?receiver="+media.ID.String())
	waitForRows := func(deliveries ...models.Delivery) {
		t.Helper()
		var ids []string
		for _, d := range deliveries {
			ids = append(ids, "row-"+d.ID.String())
		}
		page.WaitUntil(fmt.Sprintf(`[...document.querySelectorAll("#deliveries tbody tr")].map(row => row.id).join() === %q`, strings.Join(ids, ",")))
	}
	reset := func() {
		t.Helper()
		page.ClickLabel("Clear filters")
		waitForRows(deleted, created, published)
	}

	waitForRows(created)
	waitForTextIn(page, "#receiver :checked", "Media")
	reset()
	page.SelectOption("#receiver", published.ReceiverID.String())
	waitForRows(deleted, published)
	page.SelectOption("#state", "failed")
	waitForRows(deleted)
	page.Navigate(browsertest.Eval[string](page, "location.href"))
	waitForRows(deleted)
	reset()
	page.TypeText("#event", " Media.Created ")
	waitForRows(created)
	reset()
	page.TypeText("#id", published.EventID.String())
	waitForRows(published)
	page.TypeText("#id", strings.ToUpper(created.ID.String()))
	waitForRows(created)
	page.TypeText("#id", "a1")
	page.WaitForText("not an event id or a delivery id")
	reset()

	page.ClickLabel("Time and data")
	page.TypeText("#data_value", "a1")
	waitForRows(created, published)
	page.TypeText("#data_field", "instance_id")
	waitForRows(published)
	page.CheckRendering("history-filtered")
	reset()

	// Seven hours east of UTC: a time read as UTC would lie in the future.
	page.SetTimeZone("Asia/Bangkok")
	page.Navigate(browsertest.Eval[string](page, "location.href"))
	page.ClickLabel("Time and data")
	page.WaitForText("Times are in Asia/Bangkok")
	hourAgo := time.Now().UTC().Add(6 * time.Hour)
	page.SelectOption("#until-date", hourAgo.Format(time.DateOnly))
	page.SelectOption("#until-time", hourAgo.Format("15:04"))
	page.WaitForText("No deliveries match")
	page.ClickLabel("Show all deliveries")
	page.SelectOption("#since-date", hourAgo.Format(time.DateOnly))
	page.SelectOption("#since-time", hourAgo.Format("15:04"))
	page.SelectOption("#state", "failed")
	waitForRows(deleted)
	assert.Contains(t, browsertest.Eval[string](page, "location.search"), "zone=Asia%2FBangkok")

	page.Navigate(browsertest.Eval[string](page, "location.origin + location.pathname") + "?since=2020-01-04T09:30:00Z&zone=Asia/Tokyo")
	waitForRows(deleted, created, published)
	assert.Equal(t, "2020-01-04 18:30", page.GetText("#since-date")+" "+page.GetText("#since-time"), "a link's zone takes precedence over the browser's")
}

func TestResend_SendsOnceFromRowAndDetail(t *testing.T) {
	f := newWebhooksFixture(t)
	f.addReceiver("Search index", models.ReceiverInput{})
	f.setResponse(http.StatusUnauthorized, "bad signature")
	delivery := f.emitEvent("content.published", `{"z":1,  "n":9007199254740993}`)[0]
	first := f.waitForNextRequest()
	page := f.openPage(models.Operator, "")
	waitForTextIn(page, "#history", "same secret")

	f.setResponse(http.StatusOK, "")
	browsertest.Eval[bool](page, `(e => (e.click(), e.click(), true))(document.querySelector("[id^=row-resend]"))`)
	assert.Equal(t, first.Body, f.waitForNextRequest().Body)
	waitForTextIn(page, "#history", "200 OK, on attempt 2")
	assert.Empty(t, f.listUnreadRequests(), "a double click is one send")

	page.ClickLabel("content.published")
	page.ClickLabel("Exact bytes")
	assert.Equal(t, first.Body, page.GetText("#exact-body pre"))
	assert.Contains(t, page.GetText("#attempt-2"), first.Header.Get("X-Deewan-Signature"))
	assert.Contains(t, page.GetText("#delivery"), "Recorded URL\n"+delivery.URL.String()+"\n")
	page.Click("#attempt-1 summary")
	page.Click("[id^=detail-resend]")
	waitForTextIn(page, "#delivery", "Attempt 3")
	assert.Equal(t, first.Body, f.waitForNextRequest().Body)
	assert.Contains(t, page.GetText("#attempt-1"), "bad signature", "an opened attempt stays open")
}

func TestResend_TwiceStartsOneFullRetryRound(t *testing.T) {
	f := newWebhooksFixture(t)
	receiver := f.addReceiver("Down", models.ReceiverInput{Retry: &models.RetryInput{Attempts: new(2), BaseSeconds: new(0.01)}})
	f.setResponse(http.StatusServiceUnavailable, "")
	page := f.openPage(models.Operator, "?delivery="+f.emitEvent("content.published", `{}`)[0].ID.String())
	waitForTextIn(page, "#delivery .name", "Failed")

	// The pause keeps the first resend waiting, however slowly the second follows.
	f.updateReceiver(receiver, models.ReceiverInput{Paused: new(true)})
	for range 2 {
		browsertest.Eval[bool](page, `(document.getElementById("status").replaceChildren(), true)`)
		page.Click("[id^=detail-resend]")
		waitForTextIn(page, "#status", "queued to be sent again")
	}
	f.updateReceiver(receiver, models.ReceiverInput{Paused: new(false)})
	waitForTextIn(page, "#delivery", "Attempt 4")
	waitForTextIn(page, "#delivery .name", "Failed")
	assert.Len(t, f.listUnreadRequests(), 4)
}

func TestResend_ShowsRejectionReason(t *testing.T) {
	f := newWebhooksFixture(t)
	changes := map[string]func(models.Receiver){
		"The receiver is disabled.": func(r models.Receiver) { f.updateReceiver(r, models.ReceiverInput{Enabled: new(false)}) },
		"URL has changed":           func(r models.Receiver) { f.updateReceiver(r, models.ReceiverInput{URL: new(f.receiverURL + "/moved")}) },
		"The receiver was deleted.": func(r models.Receiver) {
			require.NoError(t, f.Store.Receivers.DeleteReceiver(t.Context(), f.Site, modeltest.Actor, r.ID))
		},
	}
	page := f.openPage(models.Operator, "")
	for reason, change := range changes {
		event := fmt.Sprint("event.", time.Now().UnixNano())
		receiver := f.addReceiver("Changing", models.ReceiverInput{Events: &[]string{event}})
		id := f.emitEvent(event, `{}`)[0].ID.String()
		f.waitForNextRequest()
		page.Navigate(f.Path("?delivery=" + id))
		waitForCount(page, "#detail-resend-"+id+":not([aria-disabled])", 1)

		change(receiver)
		page.Click("#detail-resend-" + id)
		waitForTextIn(page, "#status", reason)
		waitForTextIn(page, "#detail-refusal-"+id, reason)
		waitForTextIn(page, "#row-refusal-"+id, reason)
		waitForCount(page, "[id$=resend-"+id+"][aria-disabled=true]", 2)
	}
	assert.Empty(t, f.listUnreadRequests())
}

func TestWebhooksPage_EscapesMarkupAndFitsLongText(t *testing.T) {
	f := newWebhooksFixture(t)
	const markup = `<img src=x class=injected><b class=injected>bold</b>`
	// A second attempt would collapse the first in the drawer.
	receiver := f.addReceiver(markup+longThai, models.ReceiverInput{URL: new(f.receiverURL + "/" + strings.Repeat("long", 40)), Retry: &models.RetryInput{Attempts: new(1)}})
	f.setResponse(http.StatusInternalServerError, markup+longThai)
	f.emitEvent("content.published", `{"title":"`+markup+longThai+`"}`)
	page := f.openEditor(receiver)
	page.ClickLabel("Send test event")
	waitForTextIn(page, "#receiver-response", markup)
	page.ClickLabel("Filter")
	page.ClickLabel("Try on recent events")
	for _, selector := range []string{"#receivers", "#editor h2", "#history", "#filter-results"} {
		waitForTextIn(page, selector, markup)
	}
	page.CheckRendering("webhooks-thai")

	page.Click("#deliveries tr:last-child a")
	waitForTextIn(page, "#delivery-body", markup)
	waitForTextIn(page, "#attempt-1", markup)
	waitForCount(page, ".injected", 0)
	page.CheckRendering("delivery-thai")
}

func TestReceiverChoices_LateResponseKeepsFilterCleared(t *testing.T) {
	f := newWebhooksFixture(t)
	receiver := f.addReceiver("Search index", models.ReceiverInput{})
	requested, released := make(chan struct{}, 8), make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	f.Intercept(func(w http.ResponseWriter, r *http.Request, app http.Handler) {
		if r.URL.Path == f.Path("/receiver-choices") {
			requested <- struct{}{}
			<-released
		}
		app.ServeHTTP(w, r)
	})
	page := f.openPage(models.Viewer, "?receiver="+receiver.ID.String())
	<-requested
	page.ClickLabel("Clear filters")
	release()
	waitForTextIn(page, "#receiver", "Search index")
	assert.Empty(t, page.GetText("#receiver"))
}
