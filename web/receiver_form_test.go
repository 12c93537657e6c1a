package web_test

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/web/browsertest"
	"postern/web/webtest"
)

func TestReceiverEditor_AddsTestsAndDeletes(t *testing.T) {
	f := newWebhooksFixture(t)
	page := f.openPage(models.Admin, "")
	page.WaitForText("No deliveries yet")
	page.WaitForText("No receivers yet")
	page.CheckRendering("webhooks-empty")

	page.ClickLabel("Add the first receiver")
	page.WaitForText("gets all events")
	page.TypeText("#url", f.receiverURL+"/search")
	page.TypeText("#description", "Search index")
	page.ClickLabel("content.*")
	page.WaitForNoText("gets all events")
	page.ClickLabel("postern.receiver.failing")
	page.TypeText("#events", "order.paid,  invoice.*")
	page.CheckRendering("receiver-new")
	saveForm(page)
	secret := readDisplayedSecret(page)
	waitForTextIn(page, "#receivers", "Search index")
	receivers, err := f.Store.Health.ListReceiversUnhealthyFirst(t.Context(), f.Site)
	require.NoError(t, err)
	require.Len(t, receivers, 1)
	assert.ElementsMatch(t, []string{"content.*", "postern.receiver.failing", "order.paid", "invoice.*"}, receivers[0].Events)

	f.addReceiver("Unrelated", models.ReceiverInput{})
	f.setResponse(http.StatusAccepted, "indexed")
	page.ClickLabel("Send test event")
	waitForTextIn(page, "#receiver-response", "202 Accepted")
	assert.Contains(t, page.GetText("#receiver-response"), "indexed")
	assertSignedWith(t, receivers[0], f.waitForNextRequest(), secret)
	assert.Empty(t, f.listUnreadRequests(), "a test event goes to one receiver")
	page.CheckRendering("receiver-added")

	page.Navigate(browsertest.Eval[string](page, "location.href"))
	assert.Equal(t, "order.paid, invoice.*", page.GetText("#events"))
	assert.NotContains(t, browsertest.Eval[string](page, "document.body.innerHTML"), secret)

	page.ClickLabel("Delete")
	page.ClickLabel("Delete receiver")
	waitForCount(page, ".receiver", 1)
	waitForTextIn(page, "#history", "The receiver was deleted.")
	assert.True(t, f.getReceiver(receivers[0]).DeletedAt.Valid)
	assert.Empty(t, browsertest.Eval[string](page, "location.search"))
}

func TestSaveReceiver_ReportsConcurrentEdit(t *testing.T) {
	f := newWebhooksFixture(t)
	receiver := f.addReceiver("Search index", models.ReceiverInput{})
	firstPage := f.openEditor(receiver)
	secondPage := f.browser.Open(f.SignInGuest(f.Site, models.Admin, "Colleague"), f.Path("?edit="+receiver.ID.String()))

	firstPage.TypeText("#description", "Mine")
	secondPage.TypeText("#description", "Theirs")
	secondPage.ClickLabel("media.*")
	saveForm(secondPage)
	firstPage.ClickLabel("Save receiver")
	waitForTextIn(firstPage, "#save-problem", "Colleague (portal) saved this receiver first")
	assert.Contains(t, firstPage.GetText("#save-problem"), "in: Description, Events.")
	assert.Equal(t, "Mine", firstPage.GetText("#description"))
	assert.Equal(t, "Theirs", f.getReceiver(receiver).Description)
	firstPage.CheckRendering("receiver-conflict")

	firstPage.ClickLabel("Reload and discard edits")
	firstPage.WaitUntil(`document.getElementById("description").value === "Theirs"`)
	waitForTextIn(firstPage, "#receivers", "Theirs")
	firstPage.TypeText("#description", "Mine again")
	saveForm(firstPage)
	assert.Equal(t, []string{"media.*"}, f.getReceiver(receiver).Events)

	firstPage.TypeText("#description", "Too late")
	secondPage.ClickLabel("Delete")
	secondPage.ClickLabel("Delete receiver")
	secondPage.WaitForText("No receivers yet")
	firstPage.ClickLabel("Save receiver")
	waitForTextIn(firstPage, "#save-problem", "Colleague (portal) deleted this receiver")
	assert.Equal(t, "Too late", firstPage.GetText("#description"))
	firstPage.ClickLabel("Reload and discard edits")
	waitForCount(firstPage, "#receiver-form", 0)
	firstPage.WaitForText("No receivers yet")
}

func TestReceiverForm_DisabledDuringSave(t *testing.T) {
	f := newWebhooksFixture(t)
	receiver := f.addReceiver("Before", models.ReceiverInput{})
	page := f.openEditor(receiver)
	var saves atomic.Int32
	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	f.Intercept(func(w http.ResponseWriter, r *http.Request, app http.Handler) {
		if r.Method == http.MethodPost {
			saves.Add(1)
			<-released
		}
		app.ServeHTTP(w, r)
	})

	page.TypeText("#description", "After")
	page.PressKeys(kb.Enter)
	page.WaitForText("Saving…")
	waitForCount(page, "#receiver-form :is(input, select, textarea, button):enabled", 0)
	page.PressKeys("more" + kb.Enter)
	browsertest.Eval[bool](page, `(document.getElementById("receiver-form").requestSubmit(), true)`)
	assert.Equal(t, "After", page.GetText("#description"))
	page.ClickLabel("Add receiver")
	page.WaitForText("Wait until the receiver is saved.")
	browsertest.Eval[bool](page, `(document.activeElement.blur(), true)`)

	release()
	page.WaitForText("Receiver saved.")
	waitForFocus(page, "#description:enabled")
	assert.EqualValues(t, 1, saves.Load())
	assert.Equal(t, "After", f.getReceiver(receiver).Description)
}

func TestReceiverForm_FailedSavePreservesInput(t *testing.T) {
	f := newWebhooksFixture(t)
	page := f.openPage(models.Admin, "?edit=new")
	input := map[string]string{"#url": f.receiverURL, "#description": longThai, "#secret": "a pasted secret of some length", "#headers": "Authorization: Bearer token-1"}
	page.ClickLabel("Extra headers")
	for selector, text := range input {
		page.TypeText(selector, text)
	}
	assertSaveFails := func(reason string) {
		t.Helper()
		page.ClickLabel("Save receiver")
		waitForTextIn(page, "#receiver-form", reason)
		for selector, text := range input {
			assert.Equal(t, text, page.GetText(selector), reason)
		}
	}

	page.ClickLabel("Flow")
	page.TypeText("#max_in_flight", "5000")
	page.ClickLabel("Flow")
	assertSaveFails("Requests at once must be from 1 to 1000.")
	waitForFocus(page, "#max_in_flight[aria-invalid=true]")
	page.CheckRendering("receiver-rejected")
	page.TypeText("#max_in_flight", "5")

	for _, routeFault := range routeFaults {
		f.injectRouteFault("/receivers", routeFault.fault)
		assertSaveFails(routeFault.expectedMessage)
	}
	f.Intercept(func(w http.ResponseWriter, r *http.Request, app http.Handler) {
		r.Header.Del("Cookie")
		app.ServeHTTP(w, r)
	})
	assertSaveFails("Sign in again")

	f.Intercept(nil)
	saveForm(page)
	assert.Equal(t, input["#secret"], readDisplayedSecret(page))
	assert.Equal(t, "Authorization: "+models.Masked, page.GetText("#headers"))
}

func TestReceiverForm_ConfirmsDiscardingEdits(t *testing.T) {
	f := newWebhooksFixture(t)
	f.addReceiver("Other", models.ReceiverInput{})
	page := f.openEditor(f.addReceiver("Open", models.ReceiverInput{}))
	page.ClickLabel("Other")
	waitForTextIn(page, "#editor h2", "Other")

	const warning = "earlier deliveries will no longer be retried or resent"
	assert.NotContains(t, page.GetText("#receiver-form"), warning)
	page.TypeText("#url", f.receiverURL+"/moved")
	page.WaitForText(warning)
	for label, dialog := range map[string]string{"Open": "confirm", "Close the receiver": "confirm", "Audit": "beforeunload"} {
		page.ClickLabel(label)
		assert.Equal(t, dialog, <-page.Dialogs)
		assert.Equal(t, f.receiverURL+"/moved", page.GetText("#url"))
	}
	saveForm(page)
	page.ClickLabel("Audit")
	page.WaitForText("Receiver updated")
}

func TestReceiverForm_SavesAndAppliesAdvancedSettings(t *testing.T) {
	f := newWebhooksFixture(t)
	f.emitEvent("content.published", `{"locale":"th"}`)
	f.emitEvent("content.published", `{"locale":"en"}`)
	receiver := f.addReceiver("Thai only", models.ReceiverInput{})
	page := f.openEditor(receiver)
	for _, fold := range []string{"Timeout and retries", "Flow", "Filter", "Extra headers", "Ordered\nOne at a time, in the order of the events. A retry holds back what follows."} {
		page.ClickLabel(fold)
	}

	waitForTextIn(page, "#retry-summary", "outage of 7 minutes 30 seconds")
	page.SelectOption(`[id="retry.preset"]`, "aggressive")
	waitForTextIn(page, "#retry-summary", "Up to 10 attempts")
	page.TypeText(`[id="retry.attempts"]`, "3")
	waitForTextIn(page, "#retry-summary", "outage of 6 seconds")

	page.TypeText("#filter", "locale is th")
	page.ClickLabel("Try on recent events")
	waitForFocus(page, "#filter[aria-invalid=true]")
	page.TypeText("#filter", `$.locale == "th"`)
	page.ClickLabel("Try on recent events")
	waitForCount(page, "#filter-results li", 2)
	assert.Regexp(t, `(?s)Left out.*"en".*Passes.*"th"`, page.GetText("#filter-results"))

	for selector, text := range map[string]string{
		"#timeout_seconds": " 2.5 ", "#max_in_flight": "4", "#rate_per_second": "50", "#disable_after_days": "7", "#headers": "Authorization: Bearer token-1\n",
	} {
		page.TypeText(selector, text)
	}
	page.CheckRendering("receiver-folds")
	saveForm(page)
	page.TypeText("#description", "Saved again, with the header masked")
	saveForm(page)

	saved := f.getReceiver(receiver)
	assert.Equal(t, models.Retry{Preset: "aggressive", Attempts: 3}, saved.Retry)
	assert.Equal(t, []any{2.5, 4, 50.0, 7, true}, []any{saved.TimeoutSeconds, saved.MaxInFlight, saved.RatePerSecond, saved.DisableAfterDays, saved.Ordered})
	assert.Empty(t, f.emitEvent("content.published", `{"locale":"en"}`))
	f.setResponse(http.StatusBadRequest, "you sent Bearer token-1")
	delivery := f.emitEvent("content.published", `{"locale":"th"}`)[0]
	assert.Equal(t, "Bearer token-1", f.waitForNextRequest().Header.Get("Authorization"))

	page.ClickLabel("Reload history")
	page.Click("#delivery-" + delivery.ID.String())
	waitForTextIn(page, "#delivery", "Authorization: "+models.Masked)
	assert.NotContains(t, browsertest.Eval[string](page, "document.body.innerHTML"), "token-1")
}

func TestReceiverForm_NormalizesURLs(t *testing.T) {
	f := newWebhooksFixture(t)
	page := f.openEditor(f.addReceiver("Typed", models.ReceiverInput{}))
	for input, saved := range map[string]string{
		"https://my_host/hook":       "https://my_host/hook",
		"https://intranet":           "https://intranet",
		"https://bücher.example/a":   "https://xn--bcher-kva.example/a",
		" HTTPS://Example.COM/Hook ": "https://example.com/Hook",
	} {
		page.TypeText("#url", input)
		saveForm(page)
		assert.Equal(t, saved, page.GetText("#url"))
	}
	for input, reason := range map[string]string{"example.com/hook": "must start with https://", "https://example.com/#a": "HTTP does not send"} {
		page.TypeText("#url", input)
		page.ClickLabel("Save receiver")
		waitForTextIn(page, "#url + .field-error", reason)
	}

	page.TypeText("#url", strings.ToUpper(f.receiverURL))
	saveForm(page)
	page.ClickLabel("Send test event")
	page.WaitForText("The test event was delivered.")
}

func TestReceiverForm_ReportsInvalidFields(t *testing.T) {
	t.Parallel()
	app, address := webtest.New(t), "https://example.com/hook"
	admin := app.SignInAs(models.Admin).WithHTMX()
	for _, tc := range []struct{ field, value, expectedMessage string }{
		{"timeout_seconds", "5s", "with no unit"},
		{"timeout_seconds", "NaN", "must be from"},
		{"rate_per_second", "0,5", "no unit or comma"},
		{"max_in_flight", "1.5", "whole number"},
		{"retry.attempts", "-1", "Attempts must be from 1 to 100."},
		{"headers", "\nBearer token-1", "Line 2 has no colon."},
		{"headers", "A: token-1\r\nA: token-1", "Line 2 repeats"},
		{"events", "a%b", "is not an event name"},
	} {
		response := admin.Post(app.Path("/receivers"), "url", address, tc.field, tc.value)
		assert.Equal(t, http.StatusUnprocessableEntity, response.Status, tc.value)
		assert.Contains(t, response.Body, `data-field="`+tc.field+`"`)
		assert.Contains(t, response.Body, tc.expectedMessage)
		assert.NotContains(t, response.Body, "token-1")
	}

	other, err := app.Store.Sites.CreateSite(t.Context(), modeltest.Actor, "other")
	require.NoError(t, err)
	foreign, _, err := app.Store.Receivers.CreateReceiver(t.Context(), other, modeltest.Actor, models.ReceiverInput{URL: &address})
	require.NoError(t, err)
	response := admin.Post(app.Path("/receivers/"+foreign.ID.String()), "url", address, "version", "1")
	assert.Equal(t, http.StatusNotFound, response.Status)
}
