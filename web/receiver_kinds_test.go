package web_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/catalog"
	"postern/models/contract"
	"postern/models/modeltest"
	"postern/models/settings"
	"postern/models/testsupport"
	"postern/models/testsupport/authmock"
	"postern/models/testsupport/chatmock"
	"postern/web/browsertest"
	"postern/web/webtest"
)

// chooseOption clicks a radio button of the new receiver's form, and waits for the form of that choice.
func chooseOption(page *browsertest.Page, name, value string) {
	selector := fmt.Sprintf("#%s-%s", name, value)
	page.Click(selector)
	waitForCount(page, selector+"[checked]", 1)
}

func (f *webhooksFixture) getOnlyReceiver() models.Receiver {
	f.t.Helper()
	page, err := f.Store.Receivers.ListReceivers(f.t.Context(), f.Site, nil, models.Paging{})
	require.NoError(f.t, err)
	require.Len(f.t, page.Items, 1)
	return page.Items[0]
}

func TestReceiverForm_SendsTestMessageToEachChatService(t *testing.T) {
	f := newWebhooksFixture(t)
	page := f.openPage(models.Admin, "")
	for _, service := range contract.ListByKind(contract.KindChat) {
		mock := chatmock.New(t, service.Name)
		page.Click("#add-receiver")
		chooseOption(page, "kind", "chat")
		chooseOption(page, "contract", service.Name)
		waitForCount(page, `#secret, #headers, #method, [id="auth.type"]`, 0)
		if service == contract.LINE {
			page.TypeText("#token", mock.Token)
			page.ClickLabel("API address")
		}
		if service.RequiresRecipient() {
			page.TypeText("#recipient", mock.Recipient)
		}
		page.TypeText("#url", mock.URL)
		page.ClickLabel("Save and send a test")

		waitForTextIn(page, "#receiver-response", "The test event was delivered")
		assert.Contains(t, mock.WaitForMessages(t, 1)[0].Text, "test", service.Name)
		waitForCount(page, "#receiver-secret .copy", 0)
		assert.NotRegexp(t, "Rotate secret|Check receiver", page.GetText("#receiver-buttons"))
		saveForm(page)
		assert.Equal(t, "1", browsertest.Eval[string](page, `document.querySelector("#receiver-form [name=version]").value`), "an unedited form changes nothing")
	}
	page.CheckRendering("receiver-chat-added")
}

func TestReceiverForm_PreviewsAndSendsChatMessage(t *testing.T) {
	f, mock := newWebhooksFixture(t), chatmock.New(t, "slack")
	page := f.openPage(models.Admin, "?edit=new")
	page.TypeText("#description", "Newsroom")
	page.ClickLabel("content.published")
	chooseOption(page, "kind", "chat")
	assert.Equal(t, "Newsroom", page.GetText("#description"))
	waitForTextIn(page, "#preview", "Preview with an example of content.published")

	page.TypeText("#template", "Published\n{{data.title")
	waitForTextIn(page, "#preview", "line 2, column 1")
	f.emitEvent("content.published", `{"title": "ข่าวเช้า"}`)
	page.TypeText("#template", "Published: {{data.title}}")
	waitForTextIn(page, "#preview", "Published: ข่าวเช้า")
	page.TypeText("#url", mock.URL)
	page.CheckRendering("receiver-chat")
	saveForm(page)

	assert.Empty(t, f.emitEvent("content.deleted", `{}`))
	f.emitEvent("content.published", `{"title": "A & B"}`)
	assert.Equal(t, "Published: A &amp; B", mock.WaitForMessages(t, 1)[0].Text)
}

func TestReceiverForm_CallsAPIFromPreset(t *testing.T) {
	f := newWebhooksFixture(t)
	page := f.openPage(models.Admin, "?edit=new")
	chooseOption(page, "kind", "api")
	page.TypeText("#url", f.receiverURL+"/dispatches")
	page.TypeText("#template", `{"replaced": true}`)
	chooseOption(page, "preset", "github_dispatch")
	waitForTextIn(page, "#preview", `"event_type": "content.published"`)
	page.CheckRendering("receiver-api")
	page.ClickLabel("Save receiver")
	waitForFocus(page, "#token[aria-invalid=true]")
	page.TypeText("#token", " ghp_token ")
	saveForm(page)

	f.emitEvent("content.published", `{"n": 9007199254740993}`)
	request := f.waitForNextRequest()
	assert.Equal(t, []string{"/dispatches", "Bearer ghp_token", "application/vnd.github+json"}, []string{request.URI, request.Header.Get("Authorization"), request.Header.Get("Accept")})
	assert.Contains(t, request.Body, "9007199254740993")

	page.SelectOption("#method", http.MethodPut)
	page.SelectOption("#content_type", contract.ContentTypeForm)
	page.TypeText("#template", "key={{secrets.api_key}}&n={{data.n}}")
	page.ClickLabel("Template secrets")
	page.TypeText("#template_secrets", "api_key: a&b=c:d")
	page.ClickLabel("Timeout and retries")
	page.TypeText("#success_statuses", "200, ๓๐๒")
	waitForTextIn(page, "#preview", "PUT "+contract.ContentTypeForm)
	waitForTextIn(page, "#preview", "n=9007199254740993")
	assert.NotContains(t, page.GetText("#preview"), "a%26b")
	saveForm(page)
	assert.Equal(t, "api_key: ****", page.GetText("#template_secrets"))
	assert.Equal(t, "200, 302", page.GetText("#success_statuses"))

	f.recorder.SetHandler(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "PUT a&b=c:d 7", r.Method+" "+r.PostFormValue("key")+" "+r.PostFormValue("n"))
		w.WriteHeader(http.StatusFound)
	})
	assert.Equal(t, models.Delivered, f.emitEvent("content.published", `{"n": 7}`)[0].State)
}

func TestReceiverForm_AuthenticatesToReceiver(t *testing.T) {
	f, tokens := newWebhooksFixture(t), authmock.NewTokenServer(t, false)
	page := f.openPage(models.Admin, "?edit=new")
	page.TypeText("#url", strings.Replace(f.receiverURL, "//", "//hook:p%40ss@", 1)+"/in")
	saveForm(page)
	assert.Equal(t, []string{f.receiverURL + "/in", "hook", models.Masked},
		[]string{page.GetText("#url"), page.GetText(`[id="auth.username"]`), page.GetText(`[id="auth.password"]`)})
	page.ClickLabel("Send test event")
	assert.Equal(t, "Basic aG9vazpwQHNz", f.waitForNextRequest().Header.Get("Authorization"))

	moved := testsupport.NewRecordingReceiver(t, tokens.RequireToken)
	page.TypeText("#url", moved.URL)
	page.ClickLabel("Save receiver")
	waitForTextIn(page, `[id="auth.password-error"]`, "Enter it again")

	page.SelectOption(`[id="auth.type"]`, models.AuthOAuth2)
	page.TypeText(`[id="auth.token_url"]`, tokens.NewAuth().TokenURL)
	page.TypeText(`[id="auth.client_id"]`, authmock.ClientID)
	page.TypeText(`[id="auth.client_secret"]`, authmock.ClientSecret)
	page.TypeText(`[id="auth.scopes"]`, "read  write")
	saveForm(page)
	page.ClickLabel("Send test event")
	waitForTextIn(page, "#receiver-response", "received Bearer ****")
	assert.Equal(t, "grant_type=client_credentials&scope=read+write", tokens.Bodies()[0])
	assert.Equal(t, models.Masked, page.GetText(`[id="auth.client_secret"]`))
	page.CheckRendering("receiver-oauth2")
}

func TestReceiverForm_SavesClientCertificateAndShowsExpiry(t *testing.T) {
	t.Parallel()
	f, expiresAt := &webhooksFixture{t: t, browser: browsertest.New(t), App: webtest.New(t)}, time.Now().Add(10*24*time.Hour)
	certificatePEM, keyPEM := authmock.NewCertificate(t, "cms", expiresAt)
	serverURL, caFile := authmock.NewMutualTLSServer(t, certificatePEM)
	f.RunSchedulerTrusting(caFile)
	page := f.openPage(models.Admin, "?edit=new")
	page.TypeText("#url", serverURL)
	page.ClickLabel("Authentication")
	page.TypeText("#client_certificate", certificatePEM)
	page.ClickLabel("Save receiver")
	waitForTextIn(page, "#client_certificate-error", "The private key is missing.")

	browsertest.Eval[bool](page, fmt.Sprintf(`(picker => {
		const transfer = new DataTransfer();
		for (const text of [%q, %q]) transfer.items.add(new File([text], "client.pem"));
		picker.files = transfer.files;
		return picker.dispatchEvent(new Event("input", {bubbles: true}));
	})(document.getElementById("certificate-files"))`, keyPEM, certificatePEM))
	waitForCount(page, "#client_certificate-error", 0)
	saveForm(page)
	date := expiresAt.UTC().Format(time.DateOnly)
	waitForTextIn(page, "#receiver-controls", "The client certificate expires on "+date)
	waitForTextIn(page, "#client_certificate-help", "CN=cms, valid until "+date)
	assert.Equal(t, models.Masked, page.GetText("#client_certificate"))
	page.ClickLabel("Send test event")
	waitForTextIn(page, "#receiver-response", "hello cms")
}

func TestReceiverForm_OffersOnlyConfiguredContractsAndCatalog(t *testing.T) {
	f := newWebhooksFixture(t)
	_, err := f.Store.Settings.UpdateSettings(t.Context(), modeltest.Actor, settings.SettingsInput{DefaultContract: new("standard"), Contracts: &[]string{"standard", "discord"}})
	require.NoError(t, err)
	for _, name := range []string{"invoice.paid", "invoice.sent", "invoice.faxed", "signup"} {
		_, err := f.Store.Catalog.PutEntry(t.Context(), modeltest.Actor, name, catalog.EntryInput{Description: new("About " + name), Deprecated: new(name == "invoice.faxed")})
		require.NoError(t, err)
	}
	f.emitEvent("internal.audit", `{}`)

	page := f.openPage(models.Admin, "?edit=new")
	page.WaitForText("About invoice.paid")
	assert.NotRegexp(t, "Deewan|Postern|content|invoice.faxed|internal.audit|Another service", page.GetText("#receiver-form"))
	page.CheckRendering("receiver-catalog")
	page.TypeText("#url", f.receiverURL)
	page.Click(`[value="invoice.*"]`)
	saveForm(page)
	receiver := f.getOnlyReceiver()
	assert.Equal(t, "standard", receiver.Contract)
	assert.Equal(t, []string{"invoice.*"}, receiver.Events)

	f.updateReceiver(receiver, models.ReceiverInput{Events: &[]string{"invoice.faxed"}, ExternalID: new("customer-7")})
	page = f.openEditor(receiver)
	waitForTextIn(page, "#receiver-form", "customer-7")
	waitForTextIn(page, `label:has([value="invoice.faxed"]:checked)`, "Deprecated")
	saveForm(page)
	assert.Equal(t, "customer-7", f.getOnlyReceiver().ExternalID)
}

func TestReceiverForm_BatchesBuildHook(t *testing.T) {
	f := newWebhooksFixture(t)
	page := f.openPage(models.Admin, "?edit=new")
	chooseOption(page, "kind", "api")
	chooseOption(page, "preset", "build_hook")
	page.TypeText("#url", f.receiverURL)
	page.TypeText("#template", `{"edits": {{count}}}`)
	page.TypeText(`[id="batch.max_events"]`, "20")
	page.ClickLabel("Save receiver")
	waitForFocus(page, `[id="batch.quiet_seconds"][aria-invalid=true]`)
	page.TypeText(`[id="batch.quiet_seconds"]`, "3600")
	saveForm(page)

	for range 20 {
		_, _, err := f.Store.Ingest.Emit(t.Context(), f.Site, "", modeltest.NewEvent("content.updated", `{}`))
		require.NoError(t, err)
	}
	assert.JSONEq(t, `{"edits": 20}`, f.waitForNextRequest().Body)

	for _, name := range []string{"quiet_seconds", "max_wait_seconds", "max_events"} {
		page.TypeText(`[id="batch.`+name+`"]`, " ")
	}
	saveForm(page)
	assert.Nil(t, f.getOnlyReceiver().Batch)
}

func TestReceiverForm_AddsPollingReceiver(t *testing.T) {
	f := newWebhooksFixture(t)
	page := f.openPage(models.Admin, "?edit=new")
	chooseOption(page, "kind", "poll")
	waitForCount(page, `#url, [id="auth.type"]`, 0)
	saveForm(page)
	waitForFocus(page, "#receiver-poll-token .copy")
	receiver, token := f.getOnlyReceiver(), page.GetText("#receiver-poll-token pre")
	path := "/api/v1/sites/main/receivers/" + receiver.ID.String() + "/poll"
	assert.Contains(t, page.GetText("#receiver-poll-token"), "postern listen --poll "+f.URL+path+" --poll-token "+token+" --forward http://localhost:3000")
	secret := readDisplayedSecret(page)
	page.CheckRendering("receiver-polling")

	page.ClickLabel("Replace poll token")
	page.ClickLabel("Make a new token")
	page.WaitForNoText(token)
	assert.Equal(t, secret, readDisplayedSecret(page))
	page.ClickLabel("Send test event")
	page.WaitForText("until the receiver polls")

	poll := func(token string) *http.Response {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, f.URL+path, strings.NewReader(`{"wait_seconds": 20}`))
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		return response
	}
	refused, accepted := poll(token), poll(page.GetText("#receiver-poll-token pre"))
	defer refused.Body.Close()
	defer accepted.Body.Close()
	assert.Equal(t, http.StatusUnauthorized, refused.StatusCode)
	var polled struct{ Items []struct{ Body string } }
	require.NoError(t, json.NewDecoder(accepted.Body).Decode(&polled))
	require.Len(t, polled.Items, 1)
	assert.Contains(t, polled.Items[0].Body, models.TestEvent)

	page.TypeText("#description", "Laptop")
	saveForm(page)
	page.Navigate(browsertest.Eval[string](page, "location.href"))
	page.WaitForText("Deewan, by polling")
	assert.NotContains(t, page.GetText("#editor"), "postern_poll_")
}
