package egress

import (
	"bytes"
	"compress/gzip"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"postern/models/testsupport"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func resetOnClose(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
}

func discardUntilClosed(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

// newRawResponseClient returns a client whose receiver at http://10.0.0.1 writes rawResponse and then does next.
func newRawResponseClient(t *testing.T, rawResponse string, next func(net.Conn)) (*Client, *fakeNetwork) {
	n := newFakeNetwork(t)
	n.serveRaw("10.0.0.1:80", func(conn net.Conn) {
		readRequest(conn)
		_, _ = io.WriteString(conn, rawResponse)
		if next != nil {
			next(conn)
		}
	})
	return n.newClient("10.0.0.0/8"), n
}

func TestPost_ParsesRawResponses(t *testing.T) {
	t.Parallel()
	failed := func(code Code, description string) Result {
		return Result{Failure: Transport, Code: code, Error: "The request failed: " + description}
	}
	const tooLarge = "the response headers exceed 64 KiB"
	tests := []struct {
		name, rawResponse string
		next              func(net.Conn)
		expected          Result
	}{
		{"200 with no body", "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", discardUntilClosed, Result{Status: 200}},
		{"301", "HTTP/1.1 301 Moved\r\nLocation: http://10.0.0.2/\r\n\r\n", nil, Result{Status: 301, Location: "http://10.0.0.2/"}},
		{"307", "HTTP/1.1 307 Moved\r\nLocation: /new\r\n\r\n", nil, Result{Status: 307, Location: "/new"}},
		{"429", "HTTP/1.1 429 Slow\r\nRetry-After: 30\r\n\r\nlater", nil, Result{Status: 429, RetryAfter: "30", Excerpt: "later"}},
		{"binary body", "HTTP/1.0 500 No\r\n\r\n\x00\xff\x1b[2Jไทย\n", nil, Result{Status: 500, Excerpt: "\uFFFD\uFFFD\uFFFD[2Jไทย\n"}},
		{
			"long Location", "HTTP/1.1 302 Moved\r\nLocation: \xff" + strings.Repeat("a", 9000) + "\r\n\r\n", nil,
			Result{Status: 302, Location: "\uFFFD" + strings.Repeat("a", maxLocationBytes-3)},
		},
		{"truncated body", "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nhalf", nil, Result{Status: 200, Excerpt: "half"}},
		{"reset in the body", "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n", resetOnClose, Result{Status: 200}},
		{"early hints", "HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 202 OK\r\n\r\n", nil, Result{Status: 202}},
		{"repeated Transfer-Encoding", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", nil, Result{Status: 200}},
		{"identity Transfer-Encoding", "HTTP/1.1 202 OK\r\nTransfer-Encoding: identity\r\n\r\n", nil, Result{Status: 202}},
		{"conflicting Content-Length", "HTTP/1.1 400 No\r\nContent-Length: 0\r\nContent-Length: 1\r\n\r\n", nil, Result{Status: 400}},
		{"control character in a header", "HTTP/1.1 200 OK\r\nX: \x01\r\n\r\n", nil, Result{Status: 200}},
		{"unterminated headers", "HTTP/1.0 200 OK\r\n", nil, Result{Status: 200}},
		{"LF line endings", "HTTP/1.1 200\nContent-Length: 2\n\nok", nil, Result{Status: 200, Excerpt: "ok"}},
		{"upgrade", "HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n", discardUntilClosed, Result{Status: 101}},

		{"closed without a response", "", nil, failed(CodeConnectionClosed, "the connection was closed without a response")},
		{"reset", "", resetOnClose, failed(CodeConnectionReset, "the connection was reset")},
		{"garbage", "\x00\xfe garbage\r\n\r\n", nil, failed(CodeInvalidResponse, "the response is not valid HTTP")},
		{"echo", "POST /?token=secret HTTP/1.1\r\n\r\n", nil, failed(CodeInvalidResponse, "the response is not valid HTTP")},
		{"status 000", "HTTP/1.1 000 OK\r\n\r\n", nil, failed(CodeInvalidResponse, "the response has no valid HTTP status")},
		{"huge header", "HTTP/1.1 200 OK\r\nX: " + strings.Repeat("a", 1<<20), discardUntilClosed, Result{Status: 200}},
		{"endless hints", strings.Repeat("HTTP/1.1 103 Hints\r\n\r\n", 10_000), discardUntilClosed, failed(CodeHeadersTooLarge, tooLarge)},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			client, n := newRawResponseClient(t, tt.rawResponse, tt.next)
			result := post(t, client, "http://10.0.0.1/?token=secret")
			result = omitMeasurements(result)
			assert.Equal(t, tt.expected, result)
			assert.Len(t, n.listDials(), 1)
		})
	}
}

func TestPost_ConnectionRefused(t *testing.T) {
	t.Parallel()
	result := post(t, newFakeNetwork(t).newClient(), "https://"+publicV4+"/?token=secret")
	assert.Equal(t, Transport, result.Failure)
	assert.Equal(t, CodeConnectionRefused, result.Code)
	assert.Equal(t, "Could not connect: connection refused", result.Error)
}

func writeSlowly(conn net.Conn) {
	for range time.Tick(10 * time.Millisecond) {
		if _, err := io.WriteString(conn, "a"); err != nil {
			return
		}
	}
}

func TestPost_IncompleteHeadersTimeOut(t *testing.T) {
	t.Parallel()
	for rawResponse, next := range map[string]func(net.Conn){"": discardUntilClosed, "HTTP/1.1 200 OK\r\nX: ": writeSlowly} {
		client, _ := newRawResponseClient(t, rawResponse, next)
		request := newRequest(t, "http://10.0.0.1")
		request.Timeout = 500 * time.Millisecond
		result := client.Post(t.Context(), request)
		assert.Equal(t, Timeout, result.Failure)
		assert.Regexp(t, "^(response|connection)_timeout$", string(result.Code))
		assert.Regexp(t, "^Timed out: no (response|connection) within 500ms$", result.Error)
	}
}

func TestPost_LargeOrStalledBodyKeepsStatus(t *testing.T) {
	t.Parallel()
	const hundredMB = 100 << 20
	chunk := bytes.Repeat([]byte("a"), 32<<10)
	for _, protocol := range protocols {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			n := newFakeNetwork(t)
			written := make(chan int, 1)
			n.servePublic(protocol, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/stall" {
					_, _ = io.WriteString(w, "begun")
					_ = http.NewResponseController(w).Flush()
					<-r.Context().Done()
					return
				}
				if r.URL.Path == "/large" {
					w.Header().Set("Content-Length", strconv.Itoa(hundredMB))
				}
				total := 0
				for ; total < hundredMB; total += len(chunk) {
					if _, err := w.Write(chunk); err != nil {
						break
					}
				}
				written <- total
			})
			client := n.newClient()
			for _, path := range []string{"/large", "/endless"} {
				result := post(t, client, "https://hooks.example"+path)
				require.Equal(t, http.StatusOK, result.Status)
				assert.Equal(t, string(chunk[:maxExcerptBytes]), result.Excerpt)
				assert.Less(t, <-written, hundredMB/2, "the rest is not read")
			}
			result := post(t, client, "https://hooks.example/stall")
			assert.Equal(t, Result{Status: http.StatusOK, Excerpt: "begun"}, omitMeasurements(result))
			assert.Less(t, result.Duration, testsupport.WaitTimeout, "the timeout does not expire")
		})
	}
}

func TestPost_SlowBodyIsTruncated(t *testing.T) {
	t.Parallel()
	client, _ := newRawResponseClient(t, "HTTP/1.1 200 OK\r\n\r\n", writeSlowly)
	result := post(t, client, "http://10.0.0.1")
	assert.Equal(t, http.StatusOK, result.Status)
	assert.Less(t, result.Duration, testsupport.WaitTimeout)
}

func TestPost_DoesNotDecompressBody(t *testing.T) {
	t.Parallel()
	var compressed bytes.Buffer
	compressor := gzip.NewWriter(&compressed)
	_, err := compressor.Write(bytes.Repeat([]byte("unpacked"), 1<<17))
	require.NoError(t, err)
	require.NoError(t, compressor.Close())

	client, _ := newRawResponseClient(t, "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n"+compressed.String(), nil)
	result := post(t, client, "http://10.0.0.1")
	assert.Equal(t, http.StatusOK, result.Status)
	assert.Equal(t, sanitizeText(decodeBody(compressed.Bytes(), "", false), maxExcerptBytes), result.Excerpt)
}

func TestSanitizeText_ReturnsBoundedValidUTF8(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(0, 20).Draw(t, "limit")
		actual := sanitizeText(string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))+"ไทย", limit)
		assert.LessOrEqual(t, len(actual), limit)
		assert.True(t, utf8.ValidString(actual))
		assert.NotContains(t, actual, "\x00")
	})
}
