package web_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/models/testsupport"
	"postern/web"
	"postern/web/browsertest"
	"postern/web/webtest"
)

// webhooksFixture is an app with a running scheduler, a browser and a recording receiver.
type webhooksFixture struct {
	*webtest.App
	t           *testing.T
	browser     *browsertest.Browser
	receiverURL string
	recorder    *testsupport.RecordingReceiver
	// readCount is the number of requests that waitForNextRequest has returned.
	readCount int
}

func newWebhooksFixture(t *testing.T, options ...func(*web.Config)) *webhooksFixture {
	t.Helper()
	t.Parallel()
	f := &webhooksFixture{t: t, browser: browsertest.New(t), App: webtest.New(t, options...)}
	f.recorder = testsupport.NewRecordingReceiver(t, nil)
	f.receiverURL = f.recorder.URL
	f.setResponse(http.StatusOK, "ok")
	f.RunScheduler()
	return f
}

func (f *webhooksFixture) setResponse(status int, body string) {
	f.recorder.SetHandler(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

func (f *webhooksFixture) waitForNextRequest() testsupport.RecordedRequest {
	f.t.Helper()
	f.readCount++
	return f.recorder.WaitForRequests(f.readCount)[f.readCount-1]
}

// listUnreadRequests returns the requests that waitForNextRequest has not returned yet.
func (f *webhooksFixture) listUnreadRequests() []testsupport.RecordedRequest {
	return f.recorder.Requests()[f.readCount:]
}

// addReceiver creates a receiver, at receiverURL unless input.URL is set.
func (f *webhooksFixture) addReceiver(description string, input models.ReceiverInput) models.Receiver {
	f.t.Helper()
	if input.Description = &description; input.URL == nil {
		input.URL = new(f.receiverURL + "/hook")
	}
	receiver, _, err := f.Store.Receivers.CreateReceiver(f.t.Context(), f.Site, modeltest.Actor, input)
	require.NoError(f.t, err)
	return receiver
}

func (f *webhooksFixture) getReceiver(r models.Receiver) models.Receiver {
	f.t.Helper()
	stored, err := f.Store.Receivers.GetReceiverIncludingDeleted(f.t.Context(), f.Site, r.ID)
	require.NoError(f.t, err)
	return stored
}

// updateReceiver saves the receiver as another actor.
func (f *webhooksFixture) updateReceiver(r models.Receiver, input models.ReceiverInput) {
	f.t.Helper()
	_, err := f.Store.Receivers.UpdateReceiver(f.t.Context(), f.Site, modeltest.Actor, r.ID, f.getReceiver(r).Version, input)
	require.NoError(f.t, err)
}

// emitEvent returns the event's deliveries once each has had an attempt, or is paused.
func (f *webhooksFixture) emitEvent(event, data string) []models.Delivery {
	f.t.Helper()
	receipt, _, err := f.Store.Ingest.Emit(f.t.Context(), f.Site, "", models.NewEvent{Name: event, Data: []byte(data)})
	require.NoError(f.t, err)
	var deliveries []models.Delivery
	testsupport.WaitUntil(f.t, "the first attempt of each delivery", func() bool {
		if deliveries, err = f.Store.History.ListEventDeliveries(f.t.Context(), f.Site, receipt.ID); err != nil {
			return false
		}
		for _, d := range deliveries {
			if r, err := f.Store.Receivers.GetReceiver(f.t.Context(), f.Site, d.ReceiverID); err != nil || !r.Paused && (d.Attempts == 0 || d.Sending) {
				return false
			}
		}
		return true
	})
	return deliveries
}

func (f *webhooksFixture) openPage(role models.Role, query string) *browsertest.Page {
	f.t.Helper()
	return f.browser.Open(f.SignInAs(role), f.Path(query))
}

// openEditor opens a receiver's form as an admin.
func (f *webhooksFixture) openEditor(r models.Receiver) *browsertest.Page {
	f.t.Helper()
	page := f.openPage(models.Admin, "?edit="+r.ID.String())
	page.WaitForText("Save receiver")
	return page
}

// injectRouteFault handles requests for page with fault.
func (f *webhooksFixture) injectRouteFault(page string, fault func(http.ResponseWriter)) {
	f.Intercept(func(w http.ResponseWriter, r *http.Request, app http.Handler) {
		if r.URL.Path == f.Path(page) {
			fault(w)
			return
		}
		app.ServeHTTP(w, r)
	})
}

var routeFaults = map[string]struct {
	fault           func(http.ResponseWriter)
	expectedMessage string
}{
	"server error":       {func(w http.ResponseWriter) { w.WriteHeader(http.StatusInternalServerError) }, "error 500"},
	"dropped connection": {func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, "could not be reached"},
}

// waitForTextIn waits until an element shows the text.
func waitForTextIn(page *browsertest.Page, selector, text string) {
	page.WaitUntil(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
}

func waitForCount(page *browsertest.Page, selector string, count int) {
	page.WaitUntil(fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, count))
}

func waitForFocus(page *browsertest.Page, selector string) {
	page.WaitUntil(fmt.Sprintf("document.activeElement.matches(%q)", selector))
}

// saveForm saves the open form, and waits for the next version of it.
func saveForm(page *browsertest.Page) {
	browsertest.Eval[bool](page, `document.getElementById("receiver-form").isOld = true`)
	page.ClickLabel("Save receiver")
	page.WaitUntil(`document.getElementById("receiver-form") && !document.getElementById("receiver-form").isOld`)
}

func readDisplayedSecret(page *browsertest.Page) string {
	return strings.TrimSpace(page.GetText("#receiver-secret pre"))
}
