package web_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/testsupport"
	"postern/web/browsertest"
)

func computeSignature(t *testing.T, r models.Receiver, request testsupport.RecordedRequest, secret string) string {
	t.Helper()
	signed := request.Body
	key := []byte(secret)
	if r.Contract == "standard" {
		signed = request.Header.Get("webhook-id") + "." + request.Header.Get("webhook-timestamp") + "." + request.Body
		var err error
		key, err = base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		require.NoError(t, err)
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(signed))
	if r.Contract == "standard" {
		return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

func assertSignedWith(t *testing.T, r models.Receiver, request testsupport.RecordedRequest, secrets ...string) {
	t.Helper()
	var expected []string
	for _, secret := range secrets {
		expected = append(expected, computeSignature(t, r, request, secret))
	}
	assert.ElementsMatch(t, expected, strings.Fields(request.Header.Get("X-Deewan-Signature")+request.Header.Get("webhook-signature")))
}

func TestReceiverActions_PreserveEditsAndDetectConflicts(t *testing.T) {
	f := newWebhooksFixture(t)
	receiver := f.addReceiver("Before", models.ReceiverInput{})
	page := f.openEditor(receiver)
	page.TypeText("#description", "After")

	page.ClickLabel("Pause")
	page.WaitForText("This receiver is paused.")
	f.emitEvent("content.published", `{}`)
	assert.Empty(t, f.listUnreadRequests())
	page.ClickLabel("Resume")
	f.waitForNextRequest()
	page.WaitForNoText("This receiver is paused.")
	page.ClickLabel("Disable")
	page.ClickLabel("Disable receiver")
	page.WaitForText("This receiver is disabled.")
	assert.False(t, f.getReceiver(receiver).Enabled)
	page.ClickLabel("Enable")
	page.WaitForNoText("This receiver is disabled.")
	saveForm(page)
	assert.Equal(t, "After", f.getReceiver(receiver).Description)

	f.updateReceiver(receiver, models.ReceiverInput{Description: new("Theirs")})
	page.ClickLabel("Pause")
	page.WaitForText("This receiver is paused.")
	page.ClickLabel("Save receiver")
	page.WaitForText("saved this receiver first")
	assert.Equal(t, "Theirs", f.getReceiver(receiver).Description)
}

func TestSaveReceiver_KeepsReceiverDisabled(t *testing.T) {
	f := newWebhooksFixture(t)
	receiver := f.addReceiver("Gone", models.ReceiverInput{Contract: new("standard")})
	f.addReceiver("Newer", models.ReceiverInput{Events: &[]string{"other"}})
	page := f.openEditor(receiver)
	page.TypeText("#description", "Edited")
	f.setResponse(http.StatusGone, "")
	f.emitEvent("content.published", `{}`)

	waitForTextIn(page, "#editor", "Postern disabled this receiver.")
	waitForTextIn(page, ".receiver:first-child", "410 Gone")
	waitForTextIn(page, "#failing-count", "1")
	page.CheckRendering("receiver-disabled")
	saveForm(page)
	assert.False(t, f.getReceiver(receiver).Enabled)
	page.ClickLabel("Enable")
	waitForCount(page, "#failing-count[hidden]", 1)
}

func TestRotateSecret_StagesUntilActivated(t *testing.T) {
	f := newWebhooksFixture(t)
	const old = "the secret that it began with"
	receiver := f.addReceiver("Staged", models.ReceiverInput{Secret: new(old)})
	page := f.openEditor(receiver)
	rotate := func() string {
		page.ClickLabel("Rotate secret")
		page.ClickLabel("Make a new secret")
		page.WaitForText("A new secret is staged.")
		return readDisplayedSecret(page)
	}

	rotate()
	page.ClickLabel("Discard")
	page.WaitForNoText("Copy the secret now.")
	page.WaitForNoText("A new secret is staged.")
	staged := rotate()
	page.CheckRendering("receiver-staged")
	f.emitEvent("a", `{}`)
	assertSignedWith(t, receiver, f.waitForNextRequest(), old)
	page.ClickLabel("Activate")
	page.WaitForNoText("A new secret is staged.")
	saveForm(page)
	f.emitEvent("a", `{}`)
	assertSignedWith(t, receiver, f.waitForNextRequest(), staged)
}

func TestActivateSecret_RefusesAnotherAdminsSecret(t *testing.T) {
	f := newWebhooksFixture(t)
	receiver := f.addReceiver("Staged", models.ReceiverInput{})
	page := f.openEditor(receiver)
	page.ClickLabel("Rotate secret")
	page.ClickLabel("Make a new secret")
	page.WaitForText("No delivery has succeeded with it yet.")

	_, _, err := f.Store.Receivers.RotateSecret(t.Context(), f.Site, "Second admin (portal)", receiver.ID, 0)
	require.NoError(t, err)
	require.NoError(t, f.Store.DB.WithContext(t.Context()).Exec(`UPDATE postern.receivers SET staged_secret_accepted_at = now()`).Error)
	page.WaitForText("Staged by Second admin")
	page.WaitForText("The receiver accepts the new secret.")
	page.ClickLabel("Activate")
	page.WaitForText("has replaced the one that you saw")
	page.CheckRendering("receiver-secret-conflict")
	assert.True(t, f.getReceiver(receiver).SecretStaged)

	page.Navigate(browsertest.Eval[string](page, "location.href"))
	page.ClickLabel("Activate")
	page.WaitForNoText("A new secret is staged.")
}

func TestRotateSecret_SignsWithBothDuringOverlap(t *testing.T) {
	f := newWebhooksFixture(t)
	const old = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	receiver := f.addReceiver("Overlapping", models.ReceiverInput{Contract: new("standard"), Secret: new(old)})
	page := f.openEditor(receiver)
	page.ClickLabel("Rotate secret")
	page.ClickLabel("Make a new secret")
	secret := readDisplayedSecret(page)
	f.emitEvent("a", `{}`)
	assertSignedWith(t, receiver, f.waitForNextRequest(), old, secret)
	page.ClickLabel("End overlap")
	page.WaitForNoText("both sign")
	f.emitEvent("a", `{}`)
	assertSignedWith(t, receiver, f.waitForNextRequest(), secret)
}

func TestCheckReceiver_ConfirmsThenReports(t *testing.T) {
	f := newWebhooksFixture(t)
	receiver := f.addReceiver("No verification", models.ReceiverInput{Events: &[]string{"media.*"}})
	page := f.openPage(models.Operator, "?edit="+receiver.ID.String())
	page.ClickLabel("Check receiver")
	page.WaitForText("up to nine requests")
	assert.Empty(t, f.listUnreadRequests())
	page.ClickLabel("Send the requests")
	waitForTextIn(page, "#receiver-response", "Failed")
	assert.Regexp(t, `(?is)Passed\s+.{0,3}valid event.*Failed\s+.{0,3}wrong signature`, page.GetText("#receiver-response"))
	assert.Equal(t, "media.created", f.waitForNextRequest().Header.Get("X-Deewan-Event"))
	page.CheckRendering("receiver-check")
}

func TestReceiverControls_ShowThrottleAndBlockingDelivery(t *testing.T) {
	f := newWebhooksFixture(t)
	receiver := f.addReceiver("In order", models.ReceiverInput{Ordered: new(true), Retry: &models.RetryInput{BaseSeconds: new(3600.0)}})
	f.setResponse(http.StatusTooManyRequests, "")
	f.emitEvent("first", `{}`)
	page := f.openEditor(receiver)
	page.WaitForText("The receiver asked for less.")
	waitForTextIn(page, ".receiver", "429 Too Many Requests")
	assert.Regexp(t, `Success\s+0%\s+Latency\s+[\d.]+ m?s\s+Backlog\s+1`, page.GetText(".figures"))
	waitForCount(page, `.health-chart[aria-label$="0 attempts succeeded, 1 failed"]`, 1)

	page.ClickLabel("that delivery")
	waitForTextIn(page, "#delivery", "Next attempt")
	page.Click("#delivery [id^=detail-cancel]")
	waitForTextIn(page, "#delivery", "Cancelled by admin (portal).")
	page.WaitForNoText("holding back")
}

func TestWebhooksPage_ShowsOnlyAuthorizedControls(t *testing.T) {
	f := newWebhooksFixture(t)
	receiver := f.addReceiver("Search index", models.ReceiverInput{})
	f.setResponse(http.StatusServiceUnavailable, "")
	delivery := f.emitEvent("content.published", `{}`)[0]
	minRoles := map[string]models.Role{
		"Resend": models.Operator, "Cancel": models.Operator, "Send test event": models.Operator, "Check receiver": models.Operator,
		"Add receiver": models.Admin, "Save receiver": models.Admin, "Rotate secret": models.Admin, "Pause": models.Admin, "Delete": models.Admin,
	}
	for _, role := range models.Roles {
		page := f.openPage(role, "?edit="+receiver.ID.String()+"&delivery="+delivery.ID.String())
		page.WaitForNoText("Loading…")
		controls := browsertest.Eval[[]string](page, `[...document.querySelectorAll("#webhooks :is(button, a)")].map(e => e.textContent.trim())`)
		for label, minRole := range minRoles {
			assert.Equal(t, role.Includes(minRole), slices.Contains(controls, label), "%s, %s", role, label)
		}
	}
}

func TestReceiverList_PaginatesAndSearches(t *testing.T) {
	f := newWebhooksFixture(t)
	for i := range 10 {
		f.addReceiver(fmt.Sprint("Shop ", i), models.ReceiverInput{})
	}
	page := f.openPage(models.Viewer, "")
	page.ClickLabel("Next")
	page.WaitForText("9–10 of 10")
	page.TypeText("#find", " SHOP 7")
	waitForCount(page, ".receiver", 1)
	assert.Equal(t, "Shop 7", page.GetText(".receiver .name a"))
	page.TypeText("#find", "nothing")
	page.ClickLabel("Show all receivers")
	page.WaitForText("1–8 of 10")
	assert.Empty(t, page.GetText("#find"))
}

func TestWebhooksPage_WorksByKeyboard(t *testing.T) {
	f := newWebhooksFixture(t)
	page := f.openPage(models.Admin, "")
	page.WaitForNoText("Loading…")
	tabTo := func(selector string) {
		t.Helper()
		page.WaitUntil(fmt.Sprintf("document.querySelector(%q)", selector))
		for range 120 {
			if browsertest.Eval[bool](page, fmt.Sprintf("document.activeElement.matches(%q)", selector)) {
				return
			}
			page.PressKeys(kb.Tab)
		}
		t.Fatalf("Tab never reached %s", selector)
	}

	tabTo("#add-receiver")
	page.PressKeys(kb.Enter)
	waitForFocus(page, "#kind-endpoint")
	page.PressKeys(kb.ArrowRight)
	waitForFocus(page, "#kind-chat[checked]")
	page.PressKeys(kb.ArrowLeft)
	waitForFocus(page, "#kind-endpoint[checked]")
	tabTo("#url")
	page.PressKeys(f.receiverURL + kb.Enter)
	waitForFocus(page, "#receiver-secret .copy")
	f.emitEvent("content.published", `{}`)
	f.waitForNextRequest()

	tabTo("#reload-history")
	page.PressKeys(kb.Enter)
	tabTo("#deliveries a")
	page.PressKeys(kb.Enter)
	waitForFocus(page, "#delivery-panel")
	tabTo("[id^=detail-resend]")
	page.PressKeys(kb.Enter)
	f.waitForNextRequest()
	waitForTextIn(page, "#delivery", "Attempt 2")
	waitForFocus(page, "[id^=detail-resend]")
	page.PressKeys(kb.Escape)
	waitForFocus(page, "#deliveries a")
}
