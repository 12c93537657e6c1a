package egress

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
)

const largeBodyBytes = 900_000

// newSmallBufferClient limits the send buffer, so that a large body is still being written when the response arrives.
func (n *fakeNetwork) newSmallBufferClient() *Client {
	config := n.newConfig("10.0.0.1")
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := n.dial(ctx, network, address)
		if tcp, ok := conn.(*net.TCPConn); ok {
			err = tcp.SetWriteBuffer(64 << 10)
		}
		return conn, err
	}
	return newClient(n.t, config)
}

func postLargeBody(t *testing.T, client *Client, target string) Result {
	request := newRequest(t, target)
	request.Body = make([]byte, largeBodyBytes)
	return client.Post(t.Context(), request)
}

func TestPost_EarlyResponseAndCloseKeepsStatus(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusOK, http.StatusRequestEntityTooLarge} {
		n := newFakeNetwork(t)
		respond := func(conn net.Conn) {
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			_, _ = fmt.Fprintf(conn, "HTTP/1.1 %d Early\r\nContent-Length: 5\r\n\r\nearly", status)
		}
		tlsConfig := n.issueCertificate("hooks.example", time.Hour)
		n.setRecords("hooks.example", "10.0.0.1")
		n.serveRaw("10.0.0.1:80", respond)
		n.serveRaw("10.0.0.1:443", func(conn net.Conn) { respond(tls.Server(conn, tlsConfig)) })
		client := n.newSmallBufferClient()
		for _, target := range []string{"http://hooks.example", "https://hooks.example"} {
			for range 40 {
				result := postLargeBody(t, client, target)
				require.Equal(t, Result{Status: status, Excerpt: "early"}, omitMeasurements(result), target)
			}
		}
	}
}

func TestPost_EarlySuccessStillSendsWholeBody(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	receivedBytes := make(chan int64, 1)
	n.serveRaw("10.0.0.1:80", func(conn net.Conn) {
		var count int64
		if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
			count, _ = io.Copy(io.Discard, request.Body)
		}
		receivedBytes <- count
	})
	assert.Equal(t, http.StatusNoContent, postLargeBody(t, n.newSmallBufferClient(), "http://10.0.0.1").Status)
	assert.EqualValues(t, largeBodyBytes, <-receivedBytes)
}

func TestPost_EarlyHTTP2SuccessStillSendsWholeBody(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	receivedBytes := make(chan int, 1)
	n.serveHTTP2Frames(func(framer *http2.Framer) {
		count := 0
		for frame, err := framer.ReadFrame(); err == nil && frame.Header().Type != http2.FrameRSTStream; frame, err = framer.ReadFrame() {
			if data, ok := frame.(*http2.DataFrame); ok {
				if count += len(data.Data()); data.StreamEnded() {
					break
				}
				_ = framer.WriteWindowUpdate(0, data.Length)
				_ = framer.WriteWindowUpdate(data.StreamID, data.Length)
			} else if header := frame.Header(); header.Type == http2.FrameHeaders {
				status204 := []byte{0x89} // index 9 of the HPACK static table
				_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: header.StreamID, BlockFragment: status204, EndHeaders: true, EndStream: true})
			}
		}
		receivedBytes <- count
	})
	assert.Equal(t, http.StatusNoContent, postLargeBody(t, n.newClient(), "https://hooks.example").Status)
	assert.Equal(t, largeBodyBytes, <-receivedBytes)
}

// serveHTTP2Frames registers handleFrames at https://hooks.example. An HTTP/1.1 request receives a 204.
func (n *fakeNetwork) serveHTTP2Frames(handleFrames func(*http2.Framer)) {
	config := n.issueCertificate("hooks.example", time.Hour)
	config.NextProtos = []string{"h2", "http/1.1"}
	n.setRecords("hooks.example", publicV4)
	n.serveRaw(publicV4+":443", func(rawConn net.Conn) {
		conn := tls.Server(rawConn, config)
		assert.NoError(n.t, conn.HandshakeContext(n.t.Context()))
		if conn.ConnectionState().NegotiatedProtocol != "h2" {
			readRequest(conn)
			_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n")
			return
		}
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		framer := http2.NewFramer(conn, conn)
		_ = framer.WriteSettings()
		handleFrames(framer)
	})
}

func TestPost_EarlyResponseFromServerThatStopsReadingKeepsStatus(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusOK, http.StatusRequestEntityTooLarge} {
		n := newFakeNetwork(t)
		n.serveRaw("10.0.0.1:80", func(conn net.Conn) {
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			_, _ = fmt.Fprintf(conn, "HTTP/1.1 %d Early\r\nContent-Length: 0\r\n\r\n", status)
			<-t.Context().Done()
		})
		request := newRequest(t, "http://10.0.0.1")
		request.Body, request.Timeout = make([]byte, largeBodyBytes), 4*time.Second
		assert.Equal(t, status, n.newSmallBufferClient().Post(t.Context(), request).Status)
	}
}

func TestPost_ResponseBeforeRequestKeepsStatus(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	received := make(chan string, 1)
	n.serveRaw("10.0.0.1:80", func(conn net.Conn) {
		_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
		request, _ := io.ReadAll(conn)
		received <- string(request)
	})
	client := n.newClient("10.0.0.1")
	for range 100 {
		require.Equal(t, http.StatusNoContent, post(t, client, "http://10.0.0.1").Status)
		require.True(t, strings.HasSuffix(<-received, "\r\n\r\n{}"))
	}
}

func TestPost_StreamResetIsNotRetried(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	var resetCount atomic.Int32
	n.servePublic("h2", func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/reset" {
			resetCount.Add(1)
			panic(http.ErrAbortHandler)
		}
	})
	client := n.newClient()
	require.Equal(t, http.StatusOK, post(t, client, "https://hooks.example").Status)
	assert.Equal(t, CodeStreamReset, post(t, client, "https://hooks.example/reset").Code)
	assert.EqualValues(t, 1, resetCount.Load())
}

func TestPost_FallsBackWhenHTTP1IsRequired(t *testing.T) {
	t.Parallel()
	for name, refuse := range map[string]func(*http2.Framer, uint32) error{
		"RST_STREAM": func(f *http2.Framer, streamID uint32) error {
			return f.WriteRSTStream(streamID, http2.ErrCodeHTTP11Required)
		},
		"GOAWAY": func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeHTTP11Required, nil) },
	} {
		n := newFakeNetwork(t)
		n.serveHTTP2Frames(func(framer *http2.Framer) {
			for frame, err := framer.ReadFrame(); err == nil; frame, err = framer.ReadFrame() {
				if header := frame.Header(); header.Type == http2.FrameHeaders {
					_ = refuse(framer, header.StreamID)
				}
			}
		})
		result := post(t, n.newClient(), "https://hooks.example")
		assert.Equal(t, http.StatusNoContent, result.Status, "%s: %s", name, result.Error)
	}
}

func TestPost_AcceptsTLSRenegotiation(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	certificate := n.issueCertificate("hooks.example", time.Hour).Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	require.NoError(t, err)
	server := exec.CommandContext(t.Context(), "node", "testdata/renegotiating_server.mjs")
	server.Env = append(os.Environ(),
		"TLS_KEY="+string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		"TLS_CERTIFICATE="+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})))
	_, err = server.StdinPipe()
	require.NoError(t, err)
	stdout, err := server.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	var port string
	_, err = fmt.Fscanln(stdout, &port)
	require.NoError(t, err)
	n.setRecords("hooks.example", publicV4)
	n.routes[publicV4+":443"] = "127.0.0.1:" + port

	client := n.newClient()
	for range 2 {
		result := post(t, client, "https://hooks.example")
		assert.Equal(t, http.StatusNoContent, result.Status, result.Error)
	}
	assert.Len(t, n.listDials(), 1, "both renegotiations use one connection")
}

func TestPost_AcceptsRSAKeyExchange(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	config := n.issueCertificateForKey("hooks.example", time.Hour, key)
	config.MaxVersion, config.CipherSuites = tls.VersionTLS12, []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256}
	n.setRecords("hooks.example", publicV4)
	n.serve(publicV4+":443", config, respondNoContent)
	assert.Equal(t, http.StatusNoContent, post(t, n.newClient(), "https://hooks.example").Status)
}

func TestPost_OmitsDefaultPortFromHost(t *testing.T) {
	t.Parallel()
	n := newFakeNetwork(t)
	n.servePublic("http/1.1", func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Host) })
	assert.Equal(t, "hooks.example", post(t, n.newClient(), "https://hooks.example:443").Excerpt)
}
