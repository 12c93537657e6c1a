package egress

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var protocols = []string{"http/1.1", "h2"}

func readRequest(conn io.Reader) {
	if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
		_, _ = io.Copy(io.Discard, request.Body)
	}
}

func TestPost_WritesExactRequest(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	wire := make(chan string, 1)
	n.serveRaw("10.0.0.1:80", func(conn net.Conn) {
		var received strings.Builder
		readRequest(io.TeeReader(conn, &received))
		wire <- received.String()
		_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n")
	})
	request := newRequest(t, "http://10.0.0.1/hook?a=b")
	request.Header = http.Header{"X-NextPDF-Event": {"completed"}, "webhook-id": {"evt_1"}}
	result := n.newClient("10.0.0.1").Post(t.Context(), request)

	require.Equal(t, Result{Status: http.StatusNoContent}, omitMeasurements(result))
	assert.Positive(t, result.Duration)
	assert.Equal(t, "POST /hook?a=b HTTP/1.1\r\nHost: 10.0.0.1\r\nUser-Agent: Postern\r\nContent-Length: 2\r\n"+
		"Content-Type: application/json\r\nX-NextPDF-Event: completed\r\nwebhook-id: evt_1\r\n\r\n{}", <-wire)
}

func TestPost_ReusesConnections(t *testing.T) {
	t.Parallel()
	for protocol, expected := range map[string]string{"http/1.1": "HTTP/1.1", "h2": "HTTP/2.0"} {
		n := newFakeNetwork(t)
		n.servePublic(protocol, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, r.Proto+strings.Repeat(" ", 2*maxExcerptBytes))
		})
		client := n.newClient()
		for range 3 {
			assert.Equal(t, expected, strings.TrimSpace(post(t, client, "https://hooks.example").Excerpt))
		}
		assert.Len(t, n.listDials(), 1, protocol)
	}
}

// requestBarrier makes size requests at once, which its handler holds until all have arrived.
type requestBarrier struct{ arrived sync.WaitGroup }

func (b *requestBarrier) handle(http.ResponseWriter, *http.Request) {
	b.arrived.Done()
	b.arrived.Wait()
}

func (b *requestBarrier) send(t *testing.T, client *Client, size int) {
	b.arrived.Add(size)
	var posts sync.WaitGroup
	for range size {
		posts.Go(func() { assert.Equal(t, http.StatusOK, post(t, client, "http://10.0.0.1").Status) })
	}
	posts.Wait()
}

func TestPost_RespectsMaxIdleConns(t *testing.T) {
	t.Parallel()
	for limit, expectedDials := range map[int]int{0: 32, 8: 32 + 24} {
		n, b := newFakeNetwork(t), new(requestBarrier)
		n.serve("10.0.0.1:80", nil, b.handle)
		config := n.newConfig("10.0.0.1")
		config.MaxIdleConns = limit
		client := newClient(t, config)
		b.send(t, client, 32)
		b.send(t, client, 32)
		assert.Len(t, n.listDials(), expectedDials)
	}
}

func TestPost_RetriesOnStaleConnection(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	n.serveRaw("10.0.0.1:80", func(conn net.Conn) {
		readRequest(conn)
		_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n")
		readRequest(conn) // and discardUntilClosed up on it
	})
	client := n.newClient("10.0.0.1")
	for range 4 {
		assert.Equal(t, http.StatusNoContent, post(t, client, "http://10.0.0.1").Status)
	}
}

func TestPost_RetriesAtMostOnce(t *testing.T) {
	t.Parallel()
	n, b := newFakeNetwork(t), new(requestBarrier)
	var crashes atomic.Int32
	n.serve("10.0.0.1:80", nil, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/crash" {
			crashes.Add(1)
			panic(http.ErrAbortHandler)
		}
		b.handle(w, r)
	})
	client := n.newClient("10.0.0.1")
	assert.Equal(t, Transport, post(t, client, "http://10.0.0.1/crash").Failure)
	assert.EqualValues(t, 1, crashes.Swap(0), "on a new connection")

	b.send(t, client, 8)
	assert.Equal(t, Transport, post(t, client, "http://10.0.0.1/crash").Failure)
	assert.EqualValues(t, 2, crashes.Swap(0), "with eight idle connections")

	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		b.send(t, client, 8)
		request := newRequest(t, "http://10.0.0.1/crash")
		request.Header = http.Header{name: {"key"}}
		assert.Equal(t, CodeConnectionClosed, client.Post(t.Context(), request).Code)
		assert.EqualValues(t, 2, crashes.Swap(0), name)
	}
}

func TestPost_ResumesTLSSessions(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	n.servePublic("http/1.1", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		_, _ = fmt.Fprint(w, r.TLS.DidResume)
	})
	client := n.newClient()
	assert.Equal(t, "false", post(t, client, "https://hooks.example").Excerpt)
	assert.Equal(t, "true", post(t, client, "https://hooks.example").Excerpt)
}

func TestPost_ReportsTLSErrors(t *testing.T) {
	t.Parallel()
	messages := map[Code]string{
		CodeCertificateExpired:   "the TLS certificate has expired",
		CodeCertificateMismatch:  "the TLS certificate is not valid for hooks.example",
		CodeCertificateUntrusted: "not signed by a trusted authority",
		CodeTLSUnsupported:       "the port does not use TLS",
	}
	for code, configure := range map[Code]func(*fakeNetwork) *tls.Config{
		CodeCertificateExpired:   func(n *fakeNetwork) *tls.Config { return n.issueCertificate("hooks.example", -time.Hour) },
		CodeCertificateMismatch:  func(n *fakeNetwork) *tls.Config { return n.issueCertificate("other.example", time.Hour) },
		CodeCertificateUntrusted: func(*fakeNetwork) *tls.Config { return newFakeNetwork(t).issueCertificate("hooks.example", time.Hour) },
		CodeTLSUnsupported:       func(*fakeNetwork) *tls.Config { return nil },
	} {
		n := newFakeNetwork(t)
		n.setRecords("hooks.example", publicV4)
		n.serve(publicV4+":443", configure(n), respondNoContent)
		result := post(t, n.newClient(), "https://hooks.example")
		assert.Equal(t, Transport, result.Failure)
		assert.Equal(t, code, result.Code)
		assert.Contains(t, result.Error, messages[code])
	}
}

func TestNew_LoadsCAFile(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	n.servePublic("h2", respondNoContent)
	bundle, err := os.ReadFile(n.caFile)
	require.NoError(t, err)
	n.caFile = filepath.Join(t.TempDir(), "bundle.pem")

	_, err = New(n.newConfig())
	require.ErrorIs(t, err, os.ErrNotExist)

	require.NoError(t, os.WriteFile(n.caFile, []byte("not PEM"), 0o600))
	_, err = New(n.newConfig())
	require.ErrorContains(t, err, "contains no PEM certificate")

	withBOMAndCRLF := "\uFEFF" + strings.ReplaceAll(string(bundle), "\n", "\r\n")
	require.NoError(t, os.WriteFile(n.caFile, []byte(withBOMAndCRLF), 0o600))
	client := n.newClient()
	assert.Equal(t, http.StatusNoContent, post(t, client, "https://hooks.example").Status)

	systemAndBundle, err := x509.SystemCertPool()
	require.NoError(t, err)
	systemAndBundle.AppendCertsFromPEM(bundle)
	assert.True(t, systemAndBundle.Equal(client.tlsConfig.RootCAs))
}

func BenchmarkPost(b *testing.B) {
	n := newFakeNetwork(b)
	n.serve("10.0.0.1:80", nil, respondNoContent)
	client, request := n.newClient("10.0.0.1"), newRequest(b, "http://10.0.0.1")
	request.Body = make([]byte, 1024)
	b.ReportAllocs()
	for b.Loop() {
		if result := client.Post(b.Context(), request); result.Failure != None {
			b.Fatal(result.Error)
		}
	}
}
