package web_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/web/browsertest"
	"postern/web/receiver"
)

func (f *webhooksFixture) openDelivery(role models.Role, d models.Delivery) *browsertest.Page {
	f.t.Helper()
	page := f.openPage(role, "?delivery="+d.ID.String())
	waitForTextIn(page, "#delivery", "Delivery id")
	return page
}

// clickAndReadClipboard returns what the copy button with label has copied.
func clickAndReadClipboard(page *browsertest.Page, label string) string {
	page.ClickLabel(label)
	page.WaitForText("Copied.")
	browsertest.Eval[bool](page, `document.addEventListener("paste", e => window.pasted = e.clipboardData.getData("text/plain")); !(window.pasted = "")`)
	page.Paste()
	page.WaitUntil("pasted")
	return browsertest.Eval[string](page, "pasted")
}

func TestDeliveryDrawer_FormatsBodyAndDrawsTimings(t *testing.T) {
	f := newWebhooksFixture(t)
	f.addReceiver("Search index", models.ReceiverInput{})
	f.recorder.SetHandler(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Server-Timing", "db;dur=53")
		w.Header().Set("Set-Cookie", "id=abcdef")
	})
	delivery := f.emitEvent("created", `{"price":1.10,"id":9007199254740993,"title":"<b>\u0e01</b>","tags":[true]}`)[0]
	sent := f.waitForNextRequest()
	page := f.openDelivery(models.Viewer, delivery)

	assert.Contains(t, page.GetText("#formatted-body"), "{\n    \"price\": 1.10,\n    \"id\": 9007199254740993,\n    \"title\": \"<b>\\u0e01</b>\",\n")
	assert.Equal(t, "1.10", strings.TrimSpace(page.GetText(".json-literal")))
	page.ClickLabel("Exact bytes")
	assert.Equal(t, sent.Body, page.GetText("#exact-body code"))
	assert.Equal(t, sent.Body, clickAndReadClipboard(page, "Copy body"))
	assert.NotContains(t, page.GetText("#delivery"), "Copy as curl")

	assert.Regexp(t, `(?s)In the queue.*ms.*Connecting.*ms.*Waiting for the response.*ms`, page.GetText(".waterfall"))
	assert.Contains(t, page.GetText("#attempt-1"), "Server-Timing: db;dur=53\nSet-Cookie: ****")
	page.Click(".waterfall")
	page.CheckRendering("delivery-timings")
}

func TestDeliveryDrawer_BoundsDisplayedBody(t *testing.T) {
	f := newWebhooksFixture(t)
	f.addReceiver("Search index", models.ReceiverInput{})
	delivery := f.emitEvent("created", `{"text":"`+strings.Repeat("Tiếng Việt của người Việt. ", 20_000)+`"}`)[0]
	page := f.openDelivery(models.Admin, delivery)

	page.WaitForText("Only the start is shown.")
	assert.Less(t, browsertest.Eval[int](page, `document.getElementById("delivery").innerHTML.length`), 50_000)
	body := f.waitForNextRequest().Body
	assert.True(t, body == clickAndReadClipboard(page, "Copy body"))
	assert.True(t, body == f.SignInAs(models.Viewer).Get(f.Path("/deliveries/"+delivery.ID.String()+"/body")).Body)
}

func TestDeliveryDrawer_CopiesCurlCommandThatDelivers(t *testing.T) {
	f := newWebhooksFixture(t)
	const secret = "whsec_bWFya2VyLW9mLXRoZS1zaWduaW5nLXNlY3JldA00"
	f.addReceiver("Search index", models.ReceiverInput{Contract: new("standard"), Secret: new(secret), Headers: &map[string]string{"X-Token": "credential"}})
	delivery := f.emitEvent("created", "{\r\n\t\"text\": \"it's $HOME `id` \\\\ \\n ไทย\"}")[0]
	sent := f.waitForNextRequest()
	verifier, err := receiver.NewVerifier(receiver.Config{Contract: receiver.Standard, Secrets: []string{secret}, Site: f.Site.Slug, Events: []string{"created"}})
	require.NoError(t, err)
	f.recorder.SetHandler(verifier.Handler(func(context.Context, receiver.Event) error { return nil }).ServeHTTP)

	command := clickAndReadClipboard(f.openDelivery(models.Admin, delivery), "Copy as curl")
	assert.NotContains(t, command, "credential")
	shell := exec.CommandContext(t.Context(), "sh", "-c", command)
	shell.Env = []string{"PATH=" + os.Getenv("PATH"), "HEADER_X_TOKEN=credential"}
	output, err := shell.CombinedOutput()
	require.NoError(t, err, string(output))
	assert.Regexp(t, `^HTTP/1.1 2`, string(output))
	received := f.waitForNextRequest()
	assert.Equal(t, sent.Body, received.Body)
	assert.Equal(t, "credential", received.Header.Get("X-Token"))
}

func TestDeliveryDrawer_DescribesFirstAttemptInFlight(t *testing.T) {
	f := newWebhooksFixture(t)
	r := f.addReceiver("Search index", models.ReceiverInput{Paused: new(true), TimeoutSeconds: new(100.0)})
	release, unblock := context.WithCancel(t.Context())
	defer unblock()
	f.recorder.SetHandler(func(http.ResponseWriter, *http.Request) { <-release.Done() })
	page := f.openDelivery(models.Operator, f.emitEvent("created", "{}")[0])

	page.Click("#delivery [id^=detail-cancel]")
	waitForTextIn(page, "#delivery", "Cancelled by operator (portal).")
	page.Click("#delivery [id^=detail-resend]")
	waitForTextIn(page, "#delivery", "when the receiver is resumed")
	page.WaitForNoText("Cancelled by")

	f.updateReceiver(r, models.ReceiverInput{Paused: new(false)})
	waitForTextIn(page, "#delivery", "being sent now")
	assert.Equal(t, "The first attempt is in progress.", page.GetText("#delivery-attempts p"))
}

func TestDeliveryDrawer_PromisesNoAttemptAtOldURL(t *testing.T) {
	f := newWebhooksFixture(t)
	f.setResponse(http.StatusInternalServerError, "")
	r := f.addReceiver("Search index", models.ReceiverInput{Retry: &models.RetryInput{Attempts: new(2), BaseSeconds: new(3600.0), CapSeconds: new(3600.0)}})
	page := f.openDelivery(models.Admin, f.emitEvent("created", "{}")[0])
	waitForTextIn(page, "#history", "1 attempt so far. Next:")

	f.updateReceiver(r, models.ReceiverInput{Enabled: new(false)})
	waitForTextIn(page, "#delivery", "none, unless the receiver is enabled first")
	f.updateReceiver(r, models.ReceiverInput{Enabled: new(true), URL: new(f.receiverURL + "/moved")})
	for _, region := range []string{"#delivery", "#history"} {
		waitForTextIn(page, region, "none: it fails unsent when it falls due")
	}
	assert.NotContains(t, page.GetText("#delivery"), "Copy as curl")
}

func TestTestResponse_NamesURL(t *testing.T) {
	f := newWebhooksFixture(t)
	page := f.openEditor(f.addReceiver("Search index", models.ReceiverInput{}))
	page.ClickLabel("Send test event")
	waitForTextIn(page, "#receiver-response", "The test event was delivered.")
	assert.Contains(t, page.GetText("#receiver-response"), "URL: "+f.receiverURL+"/hook")
	page.ClickLabel("Disable")
	page.WaitForText("Each pending delivery fails when it falls due")
}

func TestReceiverList_ShowsSettingsAndLineBreaks(t *testing.T) {
	f := newWebhooksFixture(t)
	f.addReceiver("Plain", models.ReceiverInput{})
	r := f.addReceiver("Search index\nOwner: platform team", models.ReceiverInput{Filter: new(`$.id == 1`), RatePerSecond: new(2.5), Ordered: new(true)})
	page := f.openEditor(r)
	waitForCount(page, ".receiver .traits .badge", 3)
	assert.Regexp(t, `(?s)Owner: platform team.*Filtered.*2.5 a second.*Ordered`, page.GetText("#receiver-"+r.ID.String()))
	assert.Equal(t, "Search index\nOwner: platform team", page.GetText("#receiver-controls h2"))
	page.CheckRendering("receiver-traits")
}

func TestRelativeTime_ShowsExactTimeOnFocus(t *testing.T) {
	f := newWebhooksFixture(t)
	f.addReceiver("Search index", models.ReceiverInput{})
	delivery := f.emitEvent("created", "{}")[0]
	page := f.openPage(models.Viewer, "/audit")
	page.SetTimeZone("UTC")
	page.Navigate(f.Path(""))
	expected := delivery.AcceptedAt.UTC().Format("3:04:05")

	page.Click("#history time")
	assert.Contains(t, page.GetText("#exact-time"), expected)
	browsertest.Eval[bool](page, fmt.Sprintf(`!document.getElementById("delivery-%s").focus()`, delivery.ID))
	waitForCount(page, "#exact-time", 0)
	page.PressKeys(kb.Tab)
	assert.Contains(t, page.GetText("#exact-time"), expected)
}

func TestDeliveryDrawer_ShowsTraceID(t *testing.T) {
	f := newWebhooksFixture(t)
	f.addReceiver("Search index", models.ReceiverInput{})
	const traceID = "1a2b3c4d5e6f708192a3b4c5d6e7f809"
	event := models.NewEvent{Name: "created", Data: []byte(`{}`), TraceContext: models.ParseTraceparent("00-" + traceID + "-0123456789abcdef-01")}
	receipt, _, err := f.Store.Ingest.Emit(t.Context(), f.Site, "", event)
	require.NoError(t, err)
	deliveries, err := f.Store.History.ListEventDeliveries(t.Context(), f.Site, receipt.ID)
	require.NoError(t, err)
	page := f.openDelivery(models.Viewer, deliveries[0])

	assert.Regexp(t, `Trace id\s+`+traceID, page.GetText("#delivery"))
	waitForTextIn(page, "#delivery", "Delivered")
	page.CheckRendering("delivery-trace")
}
