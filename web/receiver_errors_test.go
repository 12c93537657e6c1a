package web_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"postern/models"
	"postern/web/browsertest"
	"postern/web/webtest"
)

func TestReceiverForm_MarksAllInvalidFieldsAtOnce(t *testing.T) {
	f := newWebhooksFixture(t)
	page := f.openPage(models.Admin, "?edit=new")
	disclosures := []string{"Filter", "Timeout and retries", "Flow", "Extra headers"}
	fields := []struct{ id, invalid, expectedMessage, valid string }{
		{"url", "example.com", "must start with https://", f.receiverURL},
		{"events", "a%b", "is not an event name", "a.b"},
		{"secret", "x", "at least 8 characters", "a longer secret"},
		{"filter", "locale is th", "filter", `$.locale == "th"`},
		{"timeout_seconds", "5s", "with no unit", "๒.๕"},
		{"retry.attempts", "0", "For no retries, write 1.", "๓"},
		{"retry.base_seconds", "-1", "First wait (seconds) must be from", "１０"},
		{"max_in_flight", "5000", "Requests at once must be from 1 to 1000.", "5"},
		{"disable_after_days", "0", "Disable after (days) cannot be 0.", "7"},
		{"headers", "Authorization: Bearer ****", "Enter the whole value", "Authorization: Bearer token-1"},
	}
	for _, label := range disclosures {
		page.ClickLabel(label)
	}
	for _, field := range fields {
		page.TypeText(fmt.Sprintf("[id=%q]", field.id), field.invalid)
	}
	for _, label := range disclosures {
		page.ClickLabel(label)
	}

	page.ClickLabel("Save receiver")
	page.WaitForText("10 fields need a correction.")
	waitForFocus(page, "#url")
	page.CheckRendering("receiver-all-invalid")
	for _, field := range fields {
		assert.Contains(t, page.GetText(fmt.Sprintf("[id=%q][aria-invalid=true] + .field-error", field.id)), field.expectedMessage)
		page.TypeText(fmt.Sprintf("[id=%q]", field.id), field.valid)
	}
	waitForCount(page, "#receiver-form [aria-invalid]", 0)
	page.TypeText(`[id="retry.cap_seconds"]`, "2")
	page.ClickLabel("Save receiver")
	page.WaitForText("Longest wait (seconds) must not be below First wait (seconds).")
	page.TypeText(`[id="retry.cap_seconds"]`, "20")
	saveForm(page)
	saved := f.getOnlyReceiver()
	assert.Equal(t, models.Retry{Preset: "default", Attempts: 3, BaseSeconds: 10, CapSeconds: 20}, saved.Retry)
	assert.InDelta(t, 2.5, saved.TimeoutSeconds, 0)
}

func TestSaveReceiver_ConflictKeepsEditsAndShownSecret(t *testing.T) {
	f := newWebhooksFixture(t)
	page := f.openPage(models.Admin, "?edit=new")
	page.TypeText("#url", f.receiverURL)
	saveForm(page)
	secret, receiver := readDisplayedSecret(page), f.getOnlyReceiver()
	pauser := f.SignInGuest(f.Site, models.Admin, "Pauser").WithHTMX()
	receiverPath := f.Path("/receivers/" + receiver.ID.String())

	pauser.Post(receiverPath + "/pause")
	page.TypeText("#description", "Saved despite the pause")
	saveForm(page)
	assert.True(t, f.getReceiver(receiver).Paused)

	f.updateReceiver(receiver, models.ReceiverInput{Description: new("Theirs")})
	pauser.Post(receiverPath + "/resume")
	page.TypeText("#description", "Mine")
	page.PressKeys(kb.Enter)
	waitForFocus(page, "#save-problem")
	assert.Contains(t, page.GetText("#save-problem"), "saved this receiver first")
	assert.NotContains(t, page.GetText("#save-problem"), "Pauser")
	page.PressKeys(kb.Enter + kb.Tab + kb.Tab) // past the time of the other save
	waitForFocus(page, "#discard-edits")
	assert.Equal(t, "Mine", page.GetText("#description"))

	page.PressKeys(kb.Enter)
	page.WaitUntil(`document.getElementById("description").value === "Theirs"`)
	assert.Equal(t, secret, readDisplayedSecret(page))
}

func TestForms_MarkAllInvalidFieldsAtOnce(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	page := browsertest.New(t).Open(app.SignInOwner(), "/account")
	page.TypeText("#current", "not the password")
	page.TypeText("#password", "          x         ")
	page.PressKeys(kb.Enter)
	waitForTextIn(page, "#current-help", "not your current password")
	waitForTextIn(page, "#password-help.field-error", "at least")
	waitForFocus(page, "#current")
}
