package web_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/contract"
	"postern/models/modeltest"
	"postern/web"
	"postern/web/browsertest"
)

func trustLoopbackProxy(config *web.Config) {
	config.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
}

// startHTTPSProxy returns the URL of a reverse proxy that terminates TLS for the app.
func (f *webhooksFixture) startHTTPSProxy() string {
	target, err := url.Parse(f.URL)
	require.NoError(f.t, err)
	proxy := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.SetXForwarded()
		r.Out.Host = r.In.Host
	}})
	proxy.EnableHTTP2 = true
	proxy.StartTLS()
	f.t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	return proxy.URL
}

// runCoreFlows signs in at origin, adds a receiver and gets its secret, reads the history, and resends a delivery.
func (f *webhooksFixture) runCoreFlows(page *browsertest.Page, origin string) {
	t := f.t
	link, err := f.Store.Auth.CreatePortalLink(t.Context(), f.Site, modeltest.Actor, models.Admin, "Visitor")
	require.NoError(t, err)
	page.Navigate(origin + link.Path)
	page.ClickLabel("Add the first receiver")
	page.TypeText("#url", f.receiverURL)
	page.ClickLabel("Save receiver")
	secret := readDisplayedSecret(page)

	f.setResponse(http.StatusUnauthorized, "bad signature")
	f.emitEvent("content.published", `{"title":"Việt"}`)
	first := f.waitForNextRequest()
	assertSignedWith(t, models.Receiver{Contract: contract.Default}, first, secret)

	page.ClickLabel("Reload history")
	page.Click("#deliveries a")
	waitForTextIn(page, "#delivery", "Việt")
	waitForTextIn(page, "#attempt-1", "bad signature")

	f.setResponse(http.StatusOK, "")
	page.Click("[id^=detail-resend]")
	assert.Equal(t, first.Body, f.waitForNextRequest().Body)
	waitForTextIn(page, "#delivery", "Attempt 2")
	goBack(page)
	page.WaitUntil(`document.getElementById("delivery-panel").hidden`)
	waitForTextIn(page, "#history", "Delivered")
	assert.Equal(t, origin, browsertest.Eval[string](page, "location.origin"))
}

func TestCoreFlows_Firefox(t *testing.T) {
	f := newWebhooksFixture(t)
	f.runCoreFlows(f.browser.OpenFirefox(), f.URL)
}

func TestCoreFlows_ChromiumBehindHTTPSProxy(t *testing.T) {
	f := newWebhooksFixture(t, trustLoopbackProxy)
	f.runCoreFlows(f.browser.Open(f.NewClient(), "/healthz"), f.startHTTPSProxy())
}
