package httpserver

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"postern/models/testsupport"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const shortTimeout, getRequest = 100 * time.Millisecond, "GET / HTTP/1.1\r\nHost: a\r\n\r\n"

func startServer(t *testing.T, adjust func(*limits), handler http.HandlerFunc) *Server {
	server, err := Listen("127.0.0.1:0", nil, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	adjust(&server.limits)
	done := make(chan error)
	go func() { done <- server.Serve(t.Context(), handler, 0) }()
	t.Cleanup(func() { require.NoError(t, <-done) })
	return server
}

func sendRaw(t *testing.T, server *Server, text string) net.Conn {
	conn, err := net.Dial("tcp", server.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(8*time.Second))) // below every default timeout
	_, err = io.WriteString(conn, text)
	require.NoError(t, err)
	return conn
}

func readStatus(t *testing.T, conn net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func readBody(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }

func TestServe_ClosesConnectionAfterReadTimeout(t *testing.T) {
	t.Parallel()
	for text, adjust := range map[string]func(*limits){
		"GET / HTTP/1.1\r\nHost:":                                  func(l *limits) { l.headerTimeout = shortTimeout },
		"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{": func(l *limits) { l.requestTimeout = shortTimeout },
		getRequest: func(l *limits) { l.idleTimeout = shortTimeout },
	} {
		_, err := io.ReadAll(sendRaw(t, startServer(t, adjust, readBody), text))
		assert.NoError(t, err, text)
	}
}

func TestServe_WriteTimesOut(t *testing.T) {
	t.Parallel()
	failure := make(chan error, 1)
	server := startServer(t, func(l *limits) { l.writeTimeout = shortTimeout }, func(w http.ResponseWriter, _ *http.Request) {
		var err error
		for chunk := make([]byte, 64<<10); err == nil; {
			_, err = w.Write(chunk)
		}
		failure <- err
	})
	sendRaw(t, server, getRequest)
	assert.ErrorIs(t, <-failure, os.ErrDeadlineExceeded)
}

func TestServe_TimeoutsDoNotCancelHandler(t *testing.T) {
	t.Parallel()
	const limit = 5 * shortTimeout
	server := startServer(t, func(l *limits) { l.requestTimeout, l.writeTimeout, l.idleTimeout = limit, limit, limit }, func(w http.ResponseWriter, r *http.Request) {
		readBody(w, r)
		select {
		case <-time.After(2 * limit):
		case <-r.Context().Done():
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	})
	assert.Equal(t, http.StatusOK, readStatus(t, sendRaw(t, server, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{}")))
}

func TestServe_RejectsLargeHeaders(t *testing.T) {
	t.Parallel()
	conn := sendRaw(t, startServer(t, func(*limits) {}, readBody), "GET / HTTP/1.1\r\nHost: a\r\nX: "+strings.Repeat("x", 40<<10)+"\r\n\r\n")
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, readStatus(t, conn))
}

func TestServe_QueuesConnectionsOverLimit(t *testing.T) {
	t.Parallel()
	server := startServer(t, func(l *limits) { l.maxConnections = 1 }, readBody)
	first := sendRaw(t, server, getRequest)
	require.Equal(t, http.StatusOK, readStatus(t, first))

	second := sendRaw(t, server, getRequest)
	require.NoError(t, second.SetReadDeadline(time.Now().Add(shortTimeout)))
	_, err := second.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)

	first.Close()
	require.NoError(t, second.SetReadDeadline(time.Now().Add(testsupport.WaitTimeout)))
	assert.Equal(t, http.StatusOK, readStatus(t, second))
}

func TestServe_AbortsRequestAfterGracePeriod(t *testing.T) {
	t.Parallel()
	server, err := Listen("127.0.0.1:0", nil, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	conn := sendRaw(t, server, getRequest)
	require.NoError(t, server.Serve(ctx, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		stop()
		<-r.Context().Done()
	}), shortTimeout))
	response, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Empty(t, response)
}
