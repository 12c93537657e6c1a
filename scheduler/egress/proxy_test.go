package egress

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const proxyAddress = "proxy.internal:3128"

// serveProxy registers a CONNECT proxy on the network that requires the credentials postern:p@ss.
func (n *fakeNetwork) serveProxy(config *tls.Config) {
	n.serve(proxyAddress, config, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Header.Get("Proxy-Authorization") != "Basic cG9zdGVybjpwQHNz" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		serverConn, err := n.dial(r.Context(), "tcp", r.RequestURI)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		clientConn, _, err := http.NewResponseController(w).Hijack()
		if !assert.NoError(n.t, err) {
			return
		}
		_, _ = io.WriteString(clientConn, "HTTP/1.1 200 Connection established\r\n\r\n")
		forward := func(to, from net.Conn) {
			_, _ = io.Copy(to, from)
			_ = to.Close()
		}
		go forward(clientConn, serverConn)
		forward(serverConn, clientConn)
	})
}

func (n *fakeNetwork) newProxiedClient(proxy string, rules ...string) *Client {
	config := n.newConfig(rules...)
	config.Proxy = parseURL(n.t, proxy)
	return newClient(n.t, config)
}

func TestProxy_TunnelsToPermittedAddress(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	n.serveProxy(nil)
	n.servePublic("h2", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Host+r.Header.Get("Proxy-Authorization"))
	})
	n.setRecords("inside.example", "10.0.0.1")
	client := n.newProxiedClient("http://postern:p%40ss@" + proxyAddress)

	assert.Equal(t, Blocked, post(t, client, "https://inside.example").Failure)
	assert.Equal(t, UnknownHost, post(t, client, "https://unknown.example").Failure)
	assert.Empty(t, n.listDials())

	assert.Equal(t, "hooks.example", post(t, client, "https://hooks.example").Excerpt)
	assert.Equal(t, []string{proxyAddress, publicV4 + ":443"}, n.listDials())
}

func TestProxy_TunnelsPlainHTTPOverTLS(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	n.serveProxy(n.issueCertificate("proxy.internal", time.Hour))
	n.serve("[fd00::1]:80", nil, respondNoContent)
	client := n.newProxiedClient("https://postern:p%40ss@"+proxyAddress, "fd00::/8")

	assert.Equal(t, http.StatusNoContent, post(t, client, "http://[fd00::1]").Status)
	assert.Equal(t, []string{proxyAddress, "[fd00::1]:80"}, n.listDials())
}

func TestProxy_FailureIsNotReceiverResponse(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	n.serveProxy(nil)
	const tunnel = " to CONNECT " + publicV4 + ":443"
	for proxy, expected := range map[string]string{
		"http://postern:wrong@" + proxyAddress:  "it responded 407 Proxy Authentication Required" + tunnel,
		"http://postern:p%40ss@" + proxyAddress: "it responded 502 Bad Gateway" + tunnel,
		"http://postern:p%40ss@proxy.internal":  "connection refused",
	} {
		result := post(t, n.newProxiedClient(proxy), "https://"+publicV4)
		assert.Equal(t, Result{Failure: Transport, Code: CodeProxyFailure, Error: "The egress proxy failed: " + expected}, omitMeasurements(result))
	}

	config := n.newConfig()
	config.Proxy = parseURL(t, "http://"+proxyAddress)
	config.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, &net.DNSError{IsNotFound: true} }
	assert.Equal(t, Transport, post(t, newClient(t, config), "https://"+publicV4).Failure, "the proxy's name is unknown")
}

func TestProxy_TimeoutClosesConnection(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	closed := make(chan struct{})
	n.serveRaw(proxyAddress, func(conn net.Conn) {
		discardUntilClosed(conn)
		close(closed)
	})
	request := newRequest(t, "https://"+publicV4)
	request.Timeout = time.Second
	assert.Contains(t, n.newProxiedClient("http://"+proxyAddress).Post(t.Context(), request).Error, "Timed out")
	waitForSignal(t, closed, "the connection to close")
}

func TestNew_RejectsInvalidProxyURL(t *testing.T) {
	t.Parallel()
	for _, proxy := range []string{"socks5://u:secret@proxy:1080", "proxy:3128", "http://", "http://u:secret@proxy:99999"} {
		_, err := New(Config{Proxy: parseURL(t, proxy)})
		require.ErrorContains(t, err, "egress proxy")
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestPost_IgnoresProxyEnvironment(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://"+proxyAddress)
	n := newFakeNetwork(t)
	n.servePublic("h2", respondNoContent)
	assert.Equal(t, http.StatusNoContent, post(t, n.newClient(), "https://hooks.example").Status)
	assert.Equal(t, []string{publicV4 + ":443"}, n.listDials())
}
