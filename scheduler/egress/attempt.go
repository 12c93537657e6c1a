package egress

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"postern/models"

	"golang.org/x/net/http2"
)

// attempt is the context of one request. It passes the destination to the dialer and
// records the request's progress.
type attempt struct {
	context.Context
	destination destination
	trace       httptrace.ClientTrace
	bodyReader  bytes.Reader
	timer       phaseTimer

	http1Conn                          atomic.Pointer[http1Conn] // nil under HTTP/2
	connected, reused, responseStarted atomic.Bool

	mu             sync.Mutex
	requestWritten bool
	writeDone      chan struct{} // allocated only if a response arrives before requestWritten
}

type attemptKey struct{}

func newAttempt(ctx context.Context, dest destination) *attempt {
	a := &attempt{Context: ctx, destination: dest, timer: phaseTimer{start: time.Now()}}
	a.trace.GotConn = a.onConnection
	a.trace.WroteRequest = a.onRequestWritten
	a.trace.GotFirstResponseByte = a.onFirstResponseByte
	return a
}

// Value lets attemptFromContext find the attempt in any context derived from it.
func (a *attempt) Value(key any) any {
	if key == (attemptKey{}) {
		return a
	}
	return a.Context.Value(key)
}

func attemptFromContext(ctx context.Context) *attempt {
	a, _ := ctx.Value(attemptKey{}).(*attempt)
	return a
}

var errReplayRefused = errors.New("the connection was closed without a response")

func (a *attempt) newHTTPRequest(r Request) *http.Request {
	request := http.Request{
		Method:        cmp.Or(r.Method, http.MethodPost),
		URL:           r.URL,
		Host:          trimDefaultPort(r.URL),
		Header:        r.Header,
		ContentLength: int64(len(r.Body)),
	}
	if body := r.Body; len(body) > 0 {
		a.bodyReader.Reset(body)
		request.Body = io.NopCloser(&a.bodyReader)
		// HTTP/2 replays only streams that the server did not process. HTTP/1 would replay
		// a request with an Idempotency-Key header on every idle connection.
		request.GetBody = func() (io.ReadCloser, error) {
			if a.http1Conn.Load() != nil {
				return nil, errReplayRefused
			}
			return io.NopCloser(bytes.NewReader(body)), nil
		}
	}
	return request.WithContext(httptrace.WithClientTrace(a, &a.trace))
}

func (a *attempt) onConnection(info httptrace.GotConnInfo) {
	a.timer.beginPhase(models.PhaseFirstByte)
	a.connected.Store(true)
	a.reused.Store(info.Reused)
	conn, isHTTP1 := info.Conn.(*http1Conn)
	if isHTTP1 {
		conn.expectResponse()
	}
	a.http1Conn.Store(conn)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requestWritten = false
}

func (a *attempt) onRequestWritten(httptrace.WroteRequestInfo) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requestWritten = true
	if a.writeDone != nil {
		close(a.writeDone)
		a.writeDone = nil
	}
}

// onFirstResponseByte runs on the connection's read loop. Under HTTP/1 that loop closes
// the connection once it has read an early response, so it is the place to wait. Under
// HTTP/2 the loop serves other streams and must not block.
func (a *attempt) onFirstResponseByte() {
	a.timer.endLastPhase()
	a.responseStarted.Store(true)
	if conn := a.http1Conn.Load(); conn != nil && conn.status.Load() < http.StatusMultipleChoices {
		a.waitForRequestWritten()
	}
}

// waitForRequestWritten gives the complete body to a receiver that responds 2xx before
// it has read it. A quarter of the remaining timeout is reserved for reading the response.
func (a *attempt) waitForRequestWritten() {
	a.mu.Lock()
	if a.requestWritten {
		a.mu.Unlock()
		return
	}
	done := make(chan struct{})
	a.writeDone = done
	a.mu.Unlock()

	deadline, _ := a.Deadline()
	select {
	case <-done:
	case <-a.Done():
	case <-time.After(time.Until(deadline) / 4 * 3):
	}
}

// getRecordedStatus returns the final status in an HTTP/1 status line, or 0 if none arrived.
func (a *attempt) getRecordedStatus() int {
	if conn := a.http1Conn.Load(); conn != nil && conn.status.Load() >= http.StatusOK {
		return int(conn.status.Load())
	}
	return 0
}

// isStaleConnection reports whether err is consistent with an idle connection that the
// peer had already closed. An HTTP/2 stream reset shows that the connection was alive.
func (a *attempt) isStaleConnection(err error) bool {
	return a.reused.Load() && !a.responseStarted.Load() && a.Err() == nil && !hasType[http2.StreamError](err)
}

// isHTTP1Required reports whether the server refused HTTP/2 for this request, as IIS does
// before it renegotiates TLS. net/http exposes a GOAWAY frame's code only as text.
func (a *attempt) isHTTP1Required(err error) bool {
	return !a.responseStarted.Load() && strings.Contains(err.Error(), http2.ErrCodeHTTP11Required.String())
}
