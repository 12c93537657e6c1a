package web_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"postern/models"
	"postern/models/auth"
	"postern/web/browsertest"
	"postern/web/webtest"
)

func TestLocale_FollowsAcceptLanguage(t *testing.T) {
	t.Parallel()
	client := webtest.New(t).NewClient()
	for header, expected := range map[string]string{
		"":                          `lang="en"`,
		"fr, de;q=0.5":              `lang="en"`,
		"not a header;;":            `lang="en"`,
		"en-GB,th;q=0.9":            `lang="en"`,
		"TH-th":                     `lang="th"`,
		"fr, en;q=0.2, vi-VN;q=0.8": `lang="vi"`,
	} {
		client.Header.Set("Accept-Language", header)
		assert.Contains(t, client.Get("/sign-in").Body, "<html "+expected, header)
	}
}

func TestLocale_TranslatesPageErrorsButNotAPIErrors(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	viewer, caller := app.SignInAs(models.Viewer), app.NewClient()
	viewer.Header.Set("Accept-Language", "vi")
	assert.Contains(t, viewer.Post(app.Path("/receivers")).Body, "Việc này cần vai trò quản trị viên, còn vai trò của bạn là người xem.")
	caller.Header = http.Header{"Accept-Language": {"vi"}, "Authorization": {"Bearer " + app.CreateKey(auth.ScopeManage)}}
	assert.Contains(t, caller.Get("/api/v1/sites/main/receivers/"+models.NewID().String()).Body, "There is no such receiver.")
}

func TestLocale_SwitchReturnsOnlyToLocalPaths(t *testing.T) {
	t.Parallel()
	client := webtest.New(t).NewClient()
	for referrer, expected := range map[string]string{"": "/", "https://a.example//b.example": "/", "https://a.example/sites?search=x": "/sites?search=x"} {
		client.Header.Set("Referer", referrer)
		assert.Equal(t, expected, client.Post("/locale/th").Header.Get("Location"), referrer)
	}
	assert.Equal(t, http.StatusNotFound, client.Post("/locale/xx").Status)
}

func TestLocale_SwitchIsRememberedAndEveryPageRenders(t *testing.T) {
	f := newWebhooksFixture(t)
	f.setResponse(http.StatusUnprocessableEntity, "no")
	receiver := f.addReceiver("Shop", models.ReceiverInput{})
	delivery := f.emitEvent("content.published", `{"title":"ข่าว"}`)[0]
	editorQuery := "?edit=" + receiver.ID.String()
	page := f.browser.Open(f.SignInOwner(), f.Path(editorQuery))

	for _, locale := range []struct{ tag, name, saveLabel, breadcrumb string }{
		{"th", "ไทย", "บันทึกผู้รับ", "การตั้งค่าการเชื่อมต่อwebhook ขาออก"},
		{"vi", "Tiếng Việt", "Lưu bên nhận", "Cài đặtTích hợpWebhook gửi đi"},
	} {
		page.Navigate(f.Path(editorQuery))
		page.Click(".user-button")
		page.ClickLabel(locale.name)
		page.WaitForText(locale.saveLabel)
		assert.Equal(t, locale.breadcrumb, browsertest.Eval[string](page, `document.querySelector(".breadcrumb").textContent`))
		paths := append(browsertest.Eval[[]string](page, `[...document.querySelectorAll(".navigation a")].map(link => link.pathname)`),
			f.Path(editorQuery), f.Path("?edit=new"), f.Path("?delivery="+delivery.ID.String()),
			f.Path("/receivers/"+receiver.ID.String()+"/recover"), "/account", "/nothing")
		for index, path := range paths {
			page.Navigate(path)
			page.WaitUntil(`![...document.querySelectorAll(".loading")].some(element => element.checkVisibility())`)
			assert.Equal(t, locale.tag, browsertest.Eval[string](page, "document.documentElement.lang"), path)
			page.CheckRendering(fmt.Sprintf("%s-%02d", locale.tag, index))
		}
	}
}

func TestLocale_LeavesCatalogDescriptionVerbatim(t *testing.T) {
	t.Parallel()
	app := webtest.New(t)
	const description = "A booking at the Postern Hotel was paid."
	owner := app.SignInOwner()
	owner.Post("/settings", "brand.name", "Ledgerly")
	owner.Post("/catalog/entry", "name", "booking.paid", "description", description)

	guest := app.SignInAs(models.Admin)
	page := guest.Get(app.Path("/events")).Body
	assert.Contains(t, page, "Ledgerly")
	assert.Contains(t, page, description)
	assert.Contains(t, guest.WithHTMX().Get(app.Path("/editor?edit=new")).Body, description)
}
