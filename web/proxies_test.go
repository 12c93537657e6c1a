package web_test

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models/auth"
	"postern/web"
	"postern/web/webtest"
)

// These tests call the handler directly with an injected RemoteAddr.
func trustTestProxies(config *web.Config) {
	for _, prefix := range []string{"203.0.113.0/24", "100.64.0.0/10", "2001:db8:1::/48"} {
		config.TrustedProxies = append(config.TrustedProxies, netip.MustParsePrefix(prefix))
	}
}

func serveFrom(app *webtest.App, remoteAddr, path, body string, header http.Header) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, "http://postern.example"+path, strings.NewReader(body))
	request.RemoteAddr, request.Header = remoteAddr, header
	response := httptest.NewRecorder()
	app.Handler.ServeHTTP(response, request)
	return response
}

func signInFrom(app *webtest.App, remoteAddr, forwardedFor, password string) *httptest.ResponseRecorder {
	form := url.Values{"email": {webtest.OwnerEmail}, "password": {password}}
	return serveFrom(app, remoteAddr, "/sign-in", form.Encode(), http.Header{
		"Content-Type": {echo.MIMEApplicationForm}, "X-Forwarded-Proto": {"https"}, "X-Forwarded-For": {forwardedFor},
	})
}

func TestSchemeExtractor_AcceptsTrustedProxies(t *testing.T) {
	t.Parallel()
	app := webtest.New(t, trustTestProxies)
	app.SignInOwner()
	key := app.CreateKey(auth.ScopeManage)
	for remoteAddr, expectedScheme := range map[string]string{
		"203.0.113.9:4000": "https", "100.64.3.4:4000": "https", "[2001:db8:1::9]:4000": "https", "10.0.0.7:4000": "https",
		"198.51.100.1:4000": "http",
	} {
		cookie, err := http.ParseSetCookie(signInFrom(app, remoteAddr, "192.0.2.1", webtest.Password).Header().Get("Set-Cookie"))
		require.NoError(t, err)
		assert.Equal(t, expectedScheme == "https", cookie.Secure, remoteAddr)

		link := serveFrom(app, remoteAddr, "/api/v1/sites/main/portal-links", `{"role":"viewer","display_name":"a"}`,
			http.Header{"Authorization": {"Bearer " + key}, "X-Forwarded-Proto": {"https"}})
		assert.Contains(t, link.Body.String(), `"`+expectedScheme+"://postern.example/portal/", remoteAddr)
	}
}

func TestExtractClientIP_ParsesForwardedFor(t *testing.T) {
	t.Parallel()
	extractIP := webtest.New(t, trustTestProxies).Handler.(*echo.Echo).IPExtractor
	const proxy = "203.0.113.9:4000"
	for _, test := range []struct {
		remoteAddr   string
		forwardedFor []string
		expected     string
	}{
		{proxy, nil, "203.0.113.9"},
		{proxy, []string{"192.0.2.1:51234"}, "192.0.2.1"},
		{proxy, []string{"[2001:db8:2::1]:51234"}, "2001:db8:2::1"},
		{proxy, []string{"[2001:db8:2::1]"}, "2001:db8:2::1"},
		{proxy, []string{"2001:db8:2::1"}, "2001:db8:2::1"},
		{proxy, []string{"::ffff:192.0.2.1"}, "192.0.2.1"},
		{proxy, []string{"192.0.2.1:1", "100.64.0.1:2 , [2001:db8:1::1]:3"}, "192.0.2.1"},
		{proxy, []string{"invalid, 192.0.2.99, 192.0.2.1"}, "192.0.2.1"},
		{proxy, []string{"192.0.2.99, unknown"}, "203.0.113.9"},
		{"10.0.0.7:4000", []string{"192.0.2.1"}, "10.0.0.7"},
	} {
		request := &http.Request{RemoteAddr: test.remoteAddr, Header: http.Header{"X-Forwarded-For": test.forwardedFor}}
		assert.Equal(t, test.expected, extractIP(request), test)
	}
}

func TestSignIn_LimitsForwardedClientsSeparately(t *testing.T) {
	t.Parallel()
	app := webtest.New(t, trustTestProxies)
	app.SignInOwner()
	const proxy = "100.64.3.4:4000"
	for range 10 {
		signInFrom(app, proxy, "192.0.2.1:50000", "wrong password")
	}
	assert.Equal(t, http.StatusTooManyRequests, signInFrom(app, proxy, "192.0.2.1:50001", webtest.Password).Code)
	assert.Equal(t, http.StatusSeeOther, signInFrom(app, proxy, "192.0.2.2:50000", webtest.Password).Code)
}
