package demo

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"

	"postern/web/listen"
	"postern/web/receiver"
)

// maxAttempts is the retry limit of the receiver at endpointPath.
const maxAttempts = 3

// failureMode is the status returned to the first failureCount requests for an event. Later requests, such as a replay,
// succeed.
type failureMode struct{ status, failureCount int }

var failureModes = map[string]failureMode{
	"content.updated":  {http.StatusServiceUnavailable, 1},            // delivered by a retry
	"content.restored": {http.StatusUnprocessableEntity, 1},           // not retried
	"release.applied":  {http.StatusInternalServerError, maxAttempts}, // exhausts its attempts
}

// maxTrackedEvents bounds the memory of a long-running demo.
const maxTrackedEvents = 1000

// flakyReceiver wraps the handler of `postern listen` and injects failureModes.
type flakyReceiver struct {
	verifier http.Handler
	mu       sync.Mutex
	// requestCounts is keyed by body, which is the same on every attempt and contains the event's ID.
	requestCounts map[string]int
}

func newFlakyReceiver(secret string) (http.Handler, error) {
	verifier, err := listen.New(io.Discard, listen.Options{Secrets: []string{secret}, Site: Slug})
	return &flakyReceiver{verifier: verifier, requestCounts: map[string]int{}}, err
}

func (f *flakyReceiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if failureMode, found := failureModes[r.Header.Get("X-Deewan-Event")]; found {
		body, err := receiver.ReadBody(r)
		if err != nil {
			receiver.Answer(w, err)
			return
		}
		if f.countRequest(string(body)) <= failureMode.failureCount {
			http.Error(w, "The demo receiver fails this event on purpose. A later try succeeds.", failureMode.status)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	f.verifier.ServeHTTP(w, r)
}

func (f *flakyReceiver) countRequest(body string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.requestCounts) >= maxTrackedEvents {
		clear(f.requestCounts)
	}
	f.requestCounts[body]++
	return f.requestCounts[body]
}

// printChatMessage responds as a Slack incoming webhook does, and prints the message.
func (d *Demo) printChatMessage(w http.ResponseWriter, r *http.Request) {
	var message struct{ Text string }
	if body, err := receiver.ReadBody(r); err != nil || json.Unmarshal(body, &message) != nil {
		http.Error(w, "invalid_payload", http.StatusBadRequest)
		return
	}
	d.printLine("chat message", "posted     "+strings.Join(strings.Fields(message.Text), " "))
	_, _ = io.WriteString(w, "ok")
}
