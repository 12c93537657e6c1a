package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"postern/models"
	"postern/web/browsertest"
)

func goBack(page *browsertest.Page) { browsertest.Eval[bool](page, "(history.back(), true)") }

// waitUntilInViewport waits until the top of an element is in the viewport, and no request can move it.
func waitUntilInViewport(page *browsertest.Page, selector string) {
	page.WaitUntil(fmt.Sprintf(`!document.querySelector(".htmx-request") &&
		(box => box?.height > 0 && box.top >= -1 && box.top < innerHeight - 20)(document.querySelector(%q)?.getBoundingClientRect())`, selector))
}

func TestBack_UndoesEachStep(t *testing.T) {
	f := newWebhooksFixture(t)
	f.addReceiver("Search index", models.ReceiverInput{Paused: new(true)})
	for i := range 51 {
		f.emitEvent(fmt.Sprint("event.", i), `{}`)
	}
	page := f.openPage(models.Admin, "")
	waitForFirstRow := func(event string) {
		page.WaitUntil(fmt.Sprintf(`document.querySelector("#deliveries a")?.innerText === %q`, event))
	}
	page.Click(".receiver .name a")
	page.WaitForText("Save receiver")
	page.ClickLabel("Older")
	waitForFirstRow("event.25")
	page.ClickLabel("Older")
	waitForFirstRow("event.0")
	page.ClickLabel("Newer")
	waitForFirstRow("event.25")
	page.ClickLabel("Newer")
	page.WaitUntil(`!location.search.includes("cursor")`)
	waitForFirstRow("event.50")
	page.TypeText("#event", "event.3")
	waitForFirstRow("event.3")
	page.TypeText("#event", "event.33")
	waitForFirstRow("event.33")
	page.Click("#deliveries a")
	waitForTextIn(page, "#delivery", "event.33")

	goBack(page)
	waitForFocus(page, "#deliveries a")
	for _, event := range []string{"event.50", "event.25", "event.0", "event.25", "event.50"} {
		goBack(page)
		waitForFirstRow(event)
		assert.Empty(t, page.GetText("#event"))
	}

	page.TypeText("#description", "Unsaved")
	goBack(page)
	assert.Equal(t, "confirm", <-page.Dialogs)
	page.WaitUntil(`location.search.includes("edit=")`)
	assert.Equal(t, "Unsaved", page.GetText("#description"))
	page.TypeText("#description", "Search index")
	goBack(page)
	page.WaitUntil(`location.search === "" && document.getElementById("editor-panel").hidden`)
}

func TestActions_KeepScrollPositionAndFocus(t *testing.T) {
	t.Parallel()
	browser, f := browsertest.New(t), newRecoveryFixture(t)
	letters := f.createDeadLetters("content.published", 20)
	f.acceptRequests()
	page := browser.Open(f.SignInAdmin(), f.Path("/dead-letters"))
	scrollTo := func(selector string) float64 {
		return browsertest.Eval[float64](page, fmt.Sprintf(`(e => (e.scrollIntoView({block: "center"}), e.getBoundingClientRect().top))(document.querySelector(%q))`, selector))
	}
	assertPosition := func(selector string, expectedTop float64) {
		waitForFocus(page, selector)
		assert.Positive(t, browsertest.Eval[float64](page, "scrollY"))
		assert.InDelta(t, expectedTop, browsertest.Eval[float64](page, "document.activeElement.getBoundingClientRect().top"), 2)
	}

	replay := "#replay-" + letters[10].ID.String()
	top := scrollTo(replay)
	page.Click(replay)
	waitForTextIn(page, replay, "Replay again")
	assertPosition(replay, top)

	for range 30 {
		f.CreateKey("emit")
	}
	page.Navigate(f.Path("/keys"))
	revoke := "tbody tr:nth-child(15) > td > button"
	scrollTo(revoke)
	scrollY := browsertest.Eval[float64](page, "scrollY")
	page.Click(revoke)
	page.Click(":popover-open .primary")
	waitForCount(page, "tbody tr", 29)
	waitForFocus(page, ".card:has(table)")
	assert.InDelta(t, scrollY, browsertest.Eval[float64](page, "scrollY"), 2)
}

func TestRefresh_KeepsFocusInOpenConfirmation(t *testing.T) {
	f := newWebhooksFixture(t)
	receiver := f.addReceiver("Search index", models.ReceiverInput{})
	page := f.openEditor(receiver)
	page.ClickLabel("Check receiver")
	waitForFocus(page, ":popover-open [autofocus]")
	page.PressKeys(kb.Tab)
	f.updateReceiver(receiver, models.ReceiverInput{Paused: new(true)})
	shortenRefreshIntervals(page)
	waitForTextIn(page, "#pause", "Resume")
	waitForFocus(page, ":popover-open .primary")
}

// shortenRefreshIntervals makes the next refresh of every polled region due.
func shortenRefreshIntervals(page *browsertest.Page) {
	browsertest.Eval[bool](page, `(document.querySelectorAll("[data-refresh]").forEach(marker => marker.dataset.refresh = 0), true)`)
}

func TestReceiverLink_ShowsReceiverOnPhone(t *testing.T) {
	f := newWebhooksFixture(t)
	var receivers []models.Receiver
	for i := range 10 {
		receivers = append(receivers, f.addReceiver(fmt.Sprint("Shop ", i), models.ReceiverInput{}))
	}
	page := f.openPage(models.Admin, "")
	page.UsePhoneViewport()
	page.Click(".receiver .name a")
	waitUntilInViewport(page, "#editor h2")

	for _, receiver := range []models.Receiver{receivers[0], receivers[9]} {
		page.Navigate(f.Path("?edit=" + receiver.ID.String()))
		waitForTextIn(page, ".receiver.selected", receiver.Description)
		waitUntilInViewport(page, "#editor h2")
	}
	page.Navigate(f.Path("?receiver=" + receivers[0].ID.String()))
	waitForCount(page, ".receiver", 8)
	waitUntilInViewport(page, "#history-title")
}

func TestDrawer_HoldsFocusAndKeepsCloseButtonInView(t *testing.T) {
	f := newWebhooksFixture(t)
	f.addReceiver("Search index", models.ReceiverInput{})
	f.setResponse(http.StatusNotFound, strings.Repeat("line\n", 100))
	page := f.openPage(models.Operator, "?delivery="+f.emitEvent("content.published", `{"a":"`+strings.Repeat("long ", 400)+`"}`)[0].ID.String())
	page.UsePhoneViewport()
	waitForTextIn(page, "#delivery", "Attempt 1")

	closeButtonVisitCount := 0
	for closeButtonVisitCount < 2 {
		page.PressKeys(kb.Tab)
		if !assert.True(t, browsertest.Eval[bool](page, `document.activeElement.matches("#delivery-panel *")`)) {
			return
		}
		if browsertest.Eval[bool](page, `document.activeElement.matches(".close")`) {
			closeButtonVisitCount++
		}
	}
	assert.Positive(t, browsertest.Eval[float64](page, `(e => (e.scrollTop = e.scrollHeight, e.scrollTop))(document.getElementById("delivery-panel"))`))
	waitUntilInViewport(page, "#delivery-panel > .close")
}

func TestLoadingIndicator_ShowsDuringSlowLoad(t *testing.T) {
	f := newWebhooksFixture(t)
	page := f.openPage(models.Viewer, "")
	page.WaitForText("No deliveries yet")
	_, release := f.holdRequests(func(r *http.Request) bool { return r.URL.Query().Has("state") })
	page.SelectOption("#state", "failed")
	waitForCount(page, "#loading:not([hidden]), #history.stale", 2)
	release()
	page.WaitForText("No deliveries match")
	waitForCount(page, "#loading:not([hidden]), .stale", 0)
}

func TestRefresh_UpdatesDataSearchAndNavigationCount(t *testing.T) {
	f := newWebhooksFixture(t)
	receiver := f.addReceiver("Search index", models.ReceiverInput{})
	page := f.openPage(models.Viewer, "?data_value=a1")
	page.WaitForText("No deliveries match")
	f.emitEvent("content.published", `{"id":"a1"}`)
	shortenRefreshIntervals(page)
	waitForTextIn(page, "#history", "content.published")

	page.Navigate(f.Path("/audit"))
	waitForCount(page, "#failing-count[hidden]", 1)
	f.setResponse(http.StatusNotFound, "")
	for range 5 {
		f.emitEvent("content.published", `{}`)
	}
	shortenRefreshIntervals(page)
	waitForCount(page, "#failing-count:not([hidden])", 1)
	assert.NoError(t, f.Store.Receivers.DeleteReceiver(t.Context(), f.Site, models.CommandLine, receiver.ID))
	waitForCount(page, "#failing-count[hidden]", 1)
}

func TestPager_NewerReturnsToPreviousPage(t *testing.T) {
	t.Parallel()
	browser, f := browsertest.New(t), newRecoveryFixture(t)
	letters := f.createDeadLetters("content.published", 2*models.DefaultPageSize+1)
	page := browser.Open(f.SignInAs(models.Operator), f.Path("/dead-letters"))
	for _, step := range []struct {
		label     string
		pageIndex int
	}{{"Older", 1}, {"Older", 2}, {"Newer", 1}, {"Newer", 0}} {
		page.ClickLabel(step.label)
		waitForCount(page, ".letters tbody tr:first-child #select-"+letters[step.pageIndex*models.DefaultPageSize].ID.String(), 1)
	}
	waitForCount(page, "a[rel=prev]", 0)
}

func TestResend_IsActiveAsSoonAsRendered(t *testing.T) {
	f := newWebhooksFixture(t)
	f.addReceiver("Search index", models.ReceiverInput{})
	f.emitEvent("content.published", `{}`)
	page := f.openPage(models.Operator, "")
	browsertest.Eval[bool](page, `(new MutationObserver((_, observer) => {
		const button = document.querySelector("[id^=detail-resend]");
		if (button) observer.disconnect();
		button?.click();
	}).observe(document.getElementById("delivery"), {childList: true, subtree: true}), true)`)
	page.Click("#deliveries a")
	f.recorder.WaitForRequests(2)
	waitForTextIn(page, "#delivery", "Attempt 2")
}
