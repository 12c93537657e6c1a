package web_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/modeltest"
	"postern/models/testsupport"
	"postern/views"
	"postern/web/browsertest"
)

func TestDeadLettersPage_DistinguishesCauses(t *testing.T) {
	t.Parallel()
	browser, f := browsertest.New(t), newRecoveryFixture(t)
	page := browser.Open(f.SignInAs(models.Admin), f.Path("/dead-letters"))
	page.WaitForText("No dead letters")
	page.CheckRendering("dead-letters-empty")

	notAllowed := testsupport.NewRecordingReceiver(t, http.NotFound)
	f.addReceiver(modeltest.GetFullURL(f.receiver.URL)+"/disconnects", longThai+longThai, "media.created")
	f.addReceiver(notAllowed.URL, "", "media.updated")
	moved := f.addReceiver(modeltest.GetFullURL(f.receiver.URL)+"/leaving", "Old archive", "media.deleted")
	f.updateReceiver(moved, models.ReceiverInput{Paused: new(true)})
	f.emitEvents("media.deleted", 1)
	f.updateReceiver(moved, models.ReceiverInput{URL: new(modeltest.GetFullURL(moved.URL) + "/moved"), Paused: new(false)})
	f.createDeadLetters("content.published", 1)
	f.createDeadLetters("media.created", 1)
	f.createDeadLetters("media.updated", 1)
	testsupport.WaitUntil(t, "4 open dead letters", func() bool { return len(f.listOpenDeadLetters()) == 4 })
	page.Navigate(f.Path("/dead-letters"))
	page.Click(".letter-search summary")

	for _, c := range []struct {
		cause         models.Cause
		status        *int
		label, detail string
	}{
		{models.CauseRefused, new(401), "Refused by the receiver", "<b>Search</b> index"},
		{models.CauseTransport, nil, "Transport failure", longThai},
		{models.CauseBlocked, nil, "Blocked destination", "Blocked SSRF destination:"},
		{models.CauseChanged, nil, "Receiver changed", "Cannot be replayed."},
	} {
		page.SelectOption("#cause", string(c.cause))
		page.ClickLabel("Filter")
		page.WaitUntil(`location.search.includes("cause=` + string(c.cause) + `")`)
		row := page.GetText(".letters tbody")
		assert.Contains(t, row, c.label)
		assert.Contains(t, row, c.detail)
		assert.Contains(t, row, string(views.TroubleshootingHint(c.cause, c.status)))
	}
	page.CheckRendering("dead-letters-filtered")
	page.ClickLabel("Reset")
	page.WaitForText("4 dead letters")
	page.ClickLabel("Select this page")
	page.WaitForText("4 selected")
	page.CheckRendering("dead-letters")
}

func TestDeadLettersPage_ReplaysAndMarksSelection(t *testing.T) {
	t.Parallel()
	browser, f := browsertest.New(t), newRecoveryFixture(t)
	gone := f.addReceiver(modeltest.GetFullURL(f.receiver.URL)+"/gone", "", "media.*")
	f.createDeadLetters("media.created", 2)
	require.NoError(t, f.Store.Receivers.DeleteReceiver(t.Context(), f.Site, modeltest.Actor, gone.ID))
	letters := f.createDeadLetters("content.published", 7)
	f.acceptRequests()
	page := browser.Open(f.SignInAs(models.Operator), f.Path("/dead-letters"))
	toggleRow := func(i int) { page.Click("#select-" + letters[i].ID.String()) }

	toggleRow(0)
	page.PressKeys(kb.Tab + kb.Tab + kb.Tab + kb.Tab + kb.Enter) // past the row's two links and its time
	assert.Equal(t, []string{letters[0].Payload}, f.waitForAcceptedBodies(1))
	page.WaitUntil(`document.activeElement.innerText === "Replay again"`)
	page.WaitForText("1 selected")

	toggleRow(0)
	toggleRow(1)
	toggleRow(2)
	page.ClickLabel("Replay selected")
	page.WaitForText("6 dead letters not yet replayed")
	assert.ElementsMatch(t, []string{letters[1].Payload, letters[2].Payload}, f.waitForAcceptedBodies(3)[1:])

	toggleRow(3)
	page.ClickLabel("Mark selected replayed")
	page.WaitForText("Marked 1 dead letter replayed. Nothing was sent.")
	page.WaitUntil(`document.activeElement.matches(".region")`)

	// Pausing the receiver with MaxInFlight 1 keeps the replay running.
	f.updateReceiver(f.receiver, models.ReceiverInput{Paused: new(true), MaxInFlight: new(1)})
	page.ClickLabel("Replay all")
	page.WaitForText("Replay 5 dead letters?")
	page.Click(":popover-open .primary")
	page.WaitForText("2 dead letters to " + gone.URL.String() + ": The receiver was deleted.")
	page.WaitForText("1 of 3 queued")
	page.WaitForText("A replay is running")
	assert.NotContains(t, page.GetText("#letter-list header"), "Replay all")
	page.CheckRendering("dead-letters-replaying")
	toggleRow(0)
	f.updateReceiver(f.receiver, models.ReceiverInput{Paused: new(false)})
	page.WaitForText("3 of 3 queued")
	page.WaitForText("2 dead letters not yet replayed")
	page.WaitForText("1 selected")
	page.WaitForText("These were not replayed")
	assert.NotContains(t, f.waitForAcceptedBodies(6), letters[3].Payload)

	page.ClickLabel("Mark all replayed")
	page.Click(":popover-open .primary")
	page.WaitForText("All replayed")
	assert.Empty(t, f.listOpenDeadLetters())
}

func TestDeadLettersPage_ClearsAfterConfirmation(t *testing.T) {
	t.Parallel()
	browser, f := browsertest.New(t), newRecoveryFixture(t)
	letters := f.createDeadLetters("content.published", models.DefaultPageSize+2)
	page := browser.Open(f.SignInAs(models.Admin), f.Path("/dead-letters"))

	page.ClickLabel("Older")
	page.Click("#select-" + letters[len(letters)-1].ID.String())
	page.ClickLabel("Clear selected…")
	page.WaitForText("Clear 1 dead letter?")
	exported := browsertest.Eval[string](page, `fetch(document.querySelector("[href*=jsonl]").href).then(response => response.json()).then(letter => letter.payload)`)
	assert.Equal(t, letters[len(letters)-1].Payload, exported)
	page.ClickLabel("Clear 1 dead letter")
	page.WaitForText("Cleared 1 dead letter.")

	page.ClickLabel("Clear all…")
	page.WaitForText("This includes 51 dead letters not yet replayed.")
	page.CheckRendering("dead-letters-clear")
	page.ClickLabel("Clear 51 dead letters")
	page.WaitForText("No dead letters")
}

func TestDeadLettersPage_ShowsThatReplayFailed(t *testing.T) {
	t.Parallel()
	browser, f := browsertest.New(t), newRecoveryFixture(t)
	letters := f.createDeadLetters("content.published", 2)
	f.updateReceiver(f.receiver, models.ReceiverInput{Paused: new(true)})
	f.server.SetHandler(testsupport.RespondWithStatus(http.StatusInternalServerError))
	page := browser.Open(f.SignInAs(models.Operator), f.Path("/dead-letters"))

	page.ClickLabel("Select this page")
	page.ClickLabel("Replay selected")
	page.WaitForText("2 dead letters being sent again")
	assert.NotContains(t, page.GetText("#letter-list"), "All replayed")
	assert.Equal(t, "Replaying", page.GetText(".letter-time .badge"))
	page.Click("#select-" + letters[0].ID.String())

	f.updateReceiver(f.receiver, models.ReceiverInput{Paused: new(false)})
	page.WaitForNoText("being sent again")
	list := page.GetText("#letter-list")
	assert.Equal(t, 2, strings.Count(list, "Server error"))
	assert.NotRegexp(t, "All replayed|Replaying|Refused by the receiver", list)
	assert.Contains(t, list, "Replay all")
	assert.Contains(t, list, "1 selected")
}

func TestDeadLettersPage_ExportsSelectedRows(t *testing.T) {
	t.Parallel()
	browser, f := browsertest.New(t), newRecoveryFixture(t)
	letters := f.createDeadLetters("content.published", 3)
	page := browser.Open(f.SignInAs(models.Operator), f.Path("/dead-letters"))
	listExportedIDs := func() []string {
		return browsertest.Eval[[]string](page, `fetch(document.querySelector("[href*=jsonl]").href).then(response => response.text())
			.then(text => text.trim().split("\n").map(line => JSON.parse(line).id))`)
	}

	page.Click("#select-" + letters[1].ID.String())
	page.ClickLabel("Export")
	page.WaitForText("The selected rows")
	assert.Equal(t, []string{letters[1].ID.String()}, listExportedIDs())
	page.Click("#select-" + letters[1].ID.String())
	page.WaitForNoText("1 selected")
	assert.Len(t, listExportedIDs(), 3)
}
