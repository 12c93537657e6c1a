package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"postern/models/testsupport"
	"postern/web/receiver"
)

const receiverSecret = "receiver-secret-0123456789abcdef"

// server is a running `postern serve`, and a client of it that keeps cookies.
type server struct {
	*childProcess
	url    string
	key    string
	client *http.Client
}

func (sh shell) startServer(flags ...string) *server {
	sh.t.Helper()
	p := sh.start(append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	jar, err := cookiejar.New(nil)
	require.NoError(sh.t, err)
	client := &http.Client{Jar: jar, Timeout: testsupport.WaitTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	return &server{childProcess: p, url: p.waitForOutput(`listening on (\S+)\n`), client: client}
}

// startServerFor starts a server that may reach the receiver, and creates a key to manage the site main.
func (sh shell) startServerFor(target *verifyingReceiver, flags ...string) *server {
	sh.t.Helper()
	s := sh.startServer(append(flags, "--allow-destination", target.Listener.Addr().String())...)
	s.key = sh.mustRun("key", "create", "--scope", "manage")
	return s
}

// sendRequest takes headers as name, value, name, value.
func (s *server) sendRequest(method, url, body string, headers ...string) (status int, responseBody string) {
	s.t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Header.Set("Content-Type", "application/json")
	if s.key != "" {
		request.Header.Set("Authorization", "Bearer "+s.key)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := s.client.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, string(text)
}

func (s *server) getStatus(url string) int {
	status, _ := s.sendRequest(http.MethodGet, url, "")
	return status
}

func (s *server) getBody(url string) string {
	s.t.Helper()
	status, responseBody := s.sendRequest(http.MethodGet, url, "")
	require.Equal(s.t, http.StatusOK, status, responseBody)
	return responseBody
}

func (s *server) postAPI(path, body string) string {
	s.t.Helper()
	status, responseBody := s.sendRequest(http.MethodPost, s.url+"/api/v1/sites/main"+path, body)
	require.Less(s.t, status, 300, responseBody)
	return responseBody
}

func (s *server) addReceiver(target *verifyingReceiver) {
	s.postAPI("/receivers", fmt.Sprintf(`{"url": %q, "secret": %q, "timeout_seconds": 60}`, target.URL, receiverSecret))
}

func (s *server) emitEvent() {
	s.postAPI("/events", `{"event": "content.published", "data": {"n": 1}}`)
}

type listItem struct {
	ID, URL, State string
	Attempts       int
}

func (s *server) listItems(path string) []listItem {
	s.t.Helper()
	var page struct{ Items []listItem }
	require.NoError(s.t, json.Unmarshal([]byte(s.getBody(s.url+"/api/v1/sites/"+path)), &page))
	return page.Items
}

// verifyingReceiver is a RecordingReceiver that verifies each event. An event named hold blocks until release is closed.
type verifyingReceiver struct {
	*testsupport.RecordingReceiver
	t       *testing.T
	events  chan receiver.Event
	release chan struct{}
}

func newVerifyingReceiver(t *testing.T, start func(testing.TB, http.HandlerFunc) *testsupport.RecordingReceiver) *verifyingReceiver {
	verifier, err := receiver.NewVerifier(receiver.Config{Contract: receiver.Deewan, Secrets: []string{receiverSecret}, Site: "main"})
	require.NoError(t, err)
	e := &verifyingReceiver{t: t, events: make(chan receiver.Event, 100), release: make(chan struct{})}
	e.RecordingReceiver = start(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := receiver.ReadBody(r) // a truncated body does not verify
		event, err := verifier.Verify(r.Header, body)
		if err == nil {
			e.events <- event
		}
		if event.Name == "hold" {
			select {
			case <-e.release:
			case <-t.Context().Done():
			}
		}
		receiver.Answer(w, err)
	})
	return e
}

func newHTTPReceiver(t *testing.T) *verifyingReceiver {
	return newVerifyingReceiver(t, testsupport.NewRecordingReceiver)
}

func (e *verifyingReceiver) waitForEvent() receiver.Event {
	e.t.Helper()
	select {
	case event := <-e.events:
		return event
	case <-time.After(testsupport.WaitTimeout):
		require.FailNow(e.t, "no verified event arrived")
		return receiver.Event{}
	}
}
