package egress

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"postern/models/testsupport"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

// TestMain fixes the seed of the property tests; -rapid.seed picks another.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

const (
	// Never dialled: fakeNetwork maps them to its own loopback servers.
	publicV4 = "93.184.216.34"
	publicV6 = "2606:2800:220:1::1"
)

// fakeNetwork replaces DNS and routing. It connects only to the loopback
// servers that a test has registered, so even a broken guard reaches nothing else.
type fakeNetwork struct {
	t      testing.TB
	caFile string

	mu     sync.Mutex
	names  map[string][]netip.Addr
	routes map[string]string
	dials  []string
}

func newFakeNetwork(t testing.TB) *fakeNetwork {
	return &fakeNetwork{t: t, names: map[string][]netip.Addr{}, routes: map[string]string{}}
}

func (n *fakeNetwork) setRecords(host string, addresses ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.names[host] = nil
	for _, address := range addresses {
		n.names[host] = append(n.names[host], netip.MustParseAddr(address))
	}
}

func (n *fakeNetwork) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if addrs, ok := n.names[host]; ok {
		return addrs, nil
	}
	return nil, &net.DNSError{Name: host, IsNotFound: true}
}

func (n *fakeNetwork) dial(ctx context.Context, _, address string) (net.Conn, error) {
	n.mu.Lock()
	n.dials = append(n.dials, address)
	server, ok := n.routes[address]
	n.mu.Unlock()
	if !ok {
		return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	}
	return new(net.Dialer).DialContext(ctx, "tcp", server)
}

func (n *fakeNetwork) listDials() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.dials)
}

// serve registers a handler at address, with TLS if there is a configuration.
func (n *fakeNetwork) serve(address string, config *tls.Config, handler http.HandlerFunc) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if server.TLS = config; config != nil {
		server.StartTLS()
	} else {
		server.Start()
	}
	n.t.Cleanup(server.Close)
	n.addRoute(address, server.Listener)
}

// serveRaw registers a TCP server at address that need not implement HTTP.
func (n *fakeNetwork) serveRaw(address string, handleConn func(net.Conn)) {
	listener, err := new(net.ListenConfig).Listen(n.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(n.t, err)
	n.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				handleConn(conn)
				_ = conn.Close()
			}()
		}
	}()
	n.addRoute(address, listener)
}

func (n *fakeNetwork) addRoute(address string, to net.Listener) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.routes[address] = to.Addr().String()
}

// issueCertificate makes a self-signed certificate, which the network's later clients trust.
func (n *fakeNetwork) issueCertificate(host string, validFor time.Duration) *tls.Config {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(n.t, err)
	return n.issueCertificateForKey(host, validFor, key)
}

func (n *fakeNetwork) issueCertificateForKey(host string, validFor time.Duration, key crypto.Signer) *tls.Config {
	template := &x509.Certificate{
		DNSNames: []string{host}, NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().Add(validFor),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(n.t, err)

	n.caFile = filepath.Join(n.t.TempDir(), "ca.pem")
	require.NoError(n.t, os.WriteFile(n.caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
}

// servePublic registers a handler at https://hooks.example.
func (n *fakeNetwork) servePublic(protocol string, handler http.HandlerFunc) {
	config := n.issueCertificate("hooks.example", time.Hour)
	config.NextProtos = []string{protocol}
	n.setRecords("hooks.example", publicV4)
	n.serve(publicV4+":443", config, handler)
}

func (n *fakeNetwork) newConfig(rules ...string) Config {
	config := Config{Resolver: n, Dial: n.dial, CAFile: n.caFile}
	for _, text := range rules {
		rule, err := ParseRule(text)
		require.NoError(n.t, err)
		config.Allow = append(config.Allow, rule)
	}
	return config
}

func (n *fakeNetwork) newClient(rules ...string) *Client {
	return newClient(n.t, n.newConfig(rules...))
}

func newClient(t testing.TB, config Config) *Client {
	client, err := New(config)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func parseURL(t require.TestingT, text string) *url.URL {
	u, err := url.Parse(text)
	require.NoError(t, err)
	return u
}

func newRequest(t testing.TB, target string) Request {
	return Request{Site: "main", URL: parseURL(t, target), Body: []byte(`{}`), Timeout: testsupport.WaitTimeout}
}

func post(t testing.TB, client *Client, target string) Result {
	return client.Post(t.Context(), newRequest(t, target))
}

func respondNoContent(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }

func waitForSignal(t *testing.T, signal <-chan struct{}, description string) {
	t.Helper()
	select {
	case <-signal:
	case <-time.After(testsupport.WaitTimeout):
		require.FailNow(t, "timed out waiting for "+description)
	}
}
