package testsupport

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// RecordedRequest is a request as a RecordingReceiver read it.
type RecordedRequest struct {
	// URI is the path and the query.
	URI        string
	Header     http.Header
	Body       string
	ReceivedAt time.Time
}

// RecordingReceiver is an HTTP server on loopback that records each request and passes it to a replaceable handler.
type RecordingReceiver struct {
	*httptest.Server

	t                           testing.TB
	mu                          sync.Mutex
	handler                     http.HandlerFunc
	requests                    []RecordedRequest
	concurrency, maxConcurrency int
}

// NewRecordingReceiver starts a server that runs until the test ends.
func NewRecordingReceiver(t testing.TB, handler http.HandlerFunc) *RecordingReceiver {
	return startReceiver(t, handler, httptest.NewServer)
}

// NewTLSRecordingReceiver is NewRecordingReceiver for HTTPS, with the certificate of package httptest.
func NewTLSRecordingReceiver(t testing.TB, handler http.HandlerFunc) *RecordingReceiver {
	return startReceiver(t, handler, httptest.NewTLSServer)
}

func startReceiver(t testing.TB, handler http.HandlerFunc, newServer func(http.Handler) *httptest.Server) *RecordingReceiver {
	r := &RecordingReceiver{t: t, handler: handler}
	r.Server = newServer(r)
	t.Cleanup(r.Close)
	return r
}

func (r *RecordingReceiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	r.mu.Lock()
	r.requests = append(r.requests, RecordedRequest{request.RequestURI, request.Header, string(body), time.Now()})
	r.concurrency++
	r.maxConcurrency = max(r.maxConcurrency, r.concurrency)
	handler := r.handler
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.concurrency--
	}()
	handler(w, request)
}

// SetHandler replaces the handler for later requests.
func (r *RecordingReceiver) SetHandler(handler http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handler = handler
}

// Requests returns the requests so far, in order of arrival.
func (r *RecordingReceiver) Requests() []RecordedRequest {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Bodies returns the body of each of Requests.
func (r *RecordingReceiver) Bodies() (bodies []string) {
	for _, request := range r.Requests() {
		bodies = append(bodies, request.Body)
	}
	return bodies
}

// WaitForRequests returns the requests once there are at least count.
func (r *RecordingReceiver) WaitForRequests(count int) []RecordedRequest {
	r.t.Helper()
	WaitUntil(r.t, fmt.Sprintf("%d requests", count), func() bool { return len(r.Requests()) >= count })
	return r.Requests()
}

// MaxConcurrency returns the most requests that were being handled at one time.
func (r *RecordingReceiver) MaxConcurrency() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.maxConcurrency
}

// RespondWithStatus returns a handler that sends status, and the headers given as name, value, name, value.
func RespondWithStatus(status int, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
	}
}

// NewBlockingHandler returns a handler that calls next only once unblock is called or the test ends.
func NewBlockingHandler(t testing.TB, next http.HandlerFunc) (handler http.HandlerFunc, unblock func()) {
	blocked, unblock := context.WithCancel(t.Context())
	return func(w http.ResponseWriter, r *http.Request) {
		<-blocked.Done()
		next(w, r)
	}, unblock
}
