package web_test

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"postern/models"
	"postern/web/browsertest"
)

// holdRequests delays the requests that match until release is called, and counts them.
func (f *webhooksFixture) holdRequests(matches func(*http.Request) bool) (count *atomic.Int32, release func()) {
	count, released := new(atomic.Int32), make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	f.t.Cleanup(release)
	f.Intercept(func(w http.ResponseWriter, r *http.Request, app http.Handler) {
		if matches(r) {
			count.Add(1)
			<-released
		}
		app.ServeHTTP(w, r)
	})
	return count, release
}

func isPost(r *http.Request) bool { return r.Method == http.MethodPost }

func waitUntilIdle(page *browsertest.Page) {
	page.WaitUntil(`!document.querySelector(".htmx-request")`)
}

func TestSaveReceiver_DoubleClickKeepsSecret(t *testing.T) {
	f := newWebhooksFixture(t)
	page := f.openPage(models.Admin, "")
	for _, isResponseBetweenClicks := range []bool{false, true} {
		page.Navigate(f.Path("?edit=new"))
		page.TypeText("#url", f.receiverURL)
		postCount, release := f.holdRequests(isPost)
		page.DoubleClick("#save-receiver", 120*time.Millisecond, func() {
			if isResponseBetweenClicks {
				release()
				waitForFocus(page, "#receiver-secret .copy")
			}
		})
		release()
		assert.NotEmpty(t, readDisplayedSecret(page))
		waitUntilIdle(page)
		waitForFocus(page, "#receiver-secret .copy")
		assert.EqualValues(t, 1, postCount.Load())
	}
}

func TestPause_DoubleClickDoesNotResume(t *testing.T) {
	f := newWebhooksFixture(t)
	receiver := f.addReceiver("Search index", models.ReceiverInput{})
	page := f.openEditor(receiver)
	page.DoubleClick("#pause", 120*time.Millisecond, func() { waitForTextIn(page, "#pause", "Resume") })
	waitUntilIdle(page)
	assert.True(t, f.getReceiver(receiver).Paused)
}

func TestForms_IgnoreSecondSubmitWhilePending(t *testing.T) {
	f := newWebhooksFixture(t)
	f.addReceiver("Search index", models.ReceiverInput{})
	f.setResponse(http.StatusNotFound, "")
	f.emitEvent("content.published", `{}`)
	page := f.browser.Open(f.SignInAdmin(), f.Path("/dead-letters"))

	// A second later, only the pending request identifies the click as a duplicate.
	postCount, release := f.holdRequests(isPost)
	page.DoubleClick("button[id^=replay-]", time.Second, func() {})
	page.PressKeys(kb.Enter)
	release()
	waitUntilIdle(page)
	assert.EqualValues(t, 1, postCount.Load())

	page.Navigate(f.Path("/keys"))
	page.TypeText("#name", "Deploy")
	isSubmitted := browsertest.Eval[[]bool](page, `(form => {
		const results = [];
		addEventListener("submit", event => results.push(!event.defaultPrevented));
		form.requestSubmit();
		form.requestSubmit();
		return results;
	})(document.getElementById("name").form)`)
	assert.Equal(t, []bool{true, false}, isSubmitted)
}
