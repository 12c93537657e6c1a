package web_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/views"
	"postern/web/browsertest"
	"postern/web/webtest"
)

const longThai = "ระบบจัดการเนื้อหาของสำนักพิมพ์สำหรับส่งข้อมูลบทความที่เผยแพร่แล้วไปยังดัชนีการค้นหา"

func TestAuditPage_EscapesAndPaginatesEntries(t *testing.T) {
	t.Parallel()
	browser, app := browsertest.New(t), webtest.New(t)
	viewer := app.SignInMember(app.Site, models.Viewer, "viewer@example.com")
	var key auth.APIKey
	for i := range models.DefaultPageSize {
		var err error
		key, err = app.Store.Auth.CreateKey(t.Context(), app.Site, longThai, fmt.Sprint("<b>key</b> ", i), auth.ScopeEmit)
		require.NoError(t, err)
	}

	page := browser.Open(viewer, app.Path("/audit"))
	newest := page.GetText("tbody tr")
	assert.Contains(t, newest, "Key created")
	assert.Contains(t, newest, "<b>key</b> 49")
	assert.Contains(t, newest, longThai)
	assert.NotContains(t, page.GetText("body"), key.Token)

	page.ClickLabel("Older")
	page.WaitForText("Invitation created")
	page.CheckRendering("audit")
	page.ClickLabel("Newest")
	page.WaitForText("<b>key</b> 49")
}

func TestAuditPage_ShowsActionNameAndValues(t *testing.T) {
	f := newWebhooksFixture(t)
	receiver := f.addReceiver("Search index", models.ReceiverInput{})
	page := f.openEditor(receiver)
	page.ClickLabel("Disable")
	page.ClickLabel("Disable receiver")
	page.WaitForText("This receiver is disabled.")

	page.ClickLabel("Audit")
	page.WaitForText("Receiver disabled")
	assert.Contains(t, page.GetText("tbody tr"), "Search index")
	assert.Contains(t, page.GetText("tbody tr"), "Enabled: from true to false")
	page.CheckRendering("audit-changes")
}

func TestAuditPage_ShowsSettingsAndCatalogChangesOnOperatorSite(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	owner, auditPath := app.SignInOwner(), views.SitePath(models.OperatorSlug, "/audit")
	for range 2 { // a repeat adds no entry
		owner.Post("/settings", "portal_origins", "https://app.example.com")
		owner.Post("/catalog/entry", "name", "invoice.paid", "description", "Paid.")
	}
	owner.Post("/catalog/entry", "name", "invoice.paid", "description", "Settled.", "version", "1")
	owner.Post("/catalog/entry/delete?name=invoice.paid")

	page := owner.Get(auditPath).Body
	for _, expected := range []string{
		"Settings updated", "portal_origins: from <code>(empty)</code> to <code>https://app.example.com</code>",
		"Event type added", "Event type updated", "from <code>Paid.</code> to <code>Settled.</code>", "Event type removed",
	} {
		assert.Equal(t, 1, strings.Count(page, expected), expected)
	}
	assert.NotContains(t, owner.Get(auditPath+"?resource=catalog").Body, "Settings updated")
	assert.NotContains(t, owner.Get(app.Path("/audit")).Body, "invoice.paid")
}

func TestAuditPage_FiltersAndLinksEntries(t *testing.T) {
	f := newWebhooksFixture(t)
	f.updateReceiver(f.addReceiver("Search index", models.ReceiverInput{}), models.ReceiverInput{Paused: new(true)})
	f.addReceiver("Archive", models.ReceiverInput{})
	page := f.browser.Open(f.SignInMember(f.Site, models.Admin, "ana@example.com"), f.Path("/audit"))

	page.ClickLabel("Filter the entries")
	page.SelectOption("#resource", "receiver")
	page.TypeText("#subject", " search INDEX ")
	page.ClickLabel("Filter")
	waitForCount(page, "tbody tr", 2)
	page.CheckRendering("audit-filtered")
	page.ClickLabel("Search index")
	waitForTextIn(page, "#editor", "This receiver is paused.")

	page.Navigate(f.Path("/audit?actor=nobody"))
	page.WaitForText("No entry matches")
	page.Navigate(f.Path("/audit?until=2020-01-01T00:00"))
	page.WaitForText("No entry matches")
	assert.Contains(t, f.SignInAs(models.Admin).Get(f.Path("/audit?actor=nobody")).Body, "Search index", "a guest cannot search for members' addresses")
}
