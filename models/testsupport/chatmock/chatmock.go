// Package chatmock has a strict mock of each chat service. Its rules follow the services'
// documentation and share no code with package contract. An invalid request fails the test.
package chatmock

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"postern/models"
	"postern/models/testsupport"
)

// Message is a request that the service accepted.
type Message struct {
	// Text is the message as it was sent, with its escapes.
	Text   string
	Body   string
	Header http.Header
}

// Mock is one webhook or bot of a service, on loopback.
type Mock struct {
	// URL, Recipient and Token are what the service gives its user. The last two may be empty.
	URL, Recipient, Token string
	// MaxRatePerSecond is the service's limit. The mock responds 429 only after RateLimitNext.
	MaxRatePerSecond float64

	t            testing.TB
	contractName string
	service      service

	mu       sync.Mutex
	messages []Message
	// nextResponse replaces the handling of the next valid request.
	nextResponse      func(w http.ResponseWriter, accept func())
	isRevoked         bool
	acceptedRetryKeys []string
}

// New starts the mock of the service that contractName names. It runs until the test ends.
func New(t testing.TB, contractName string) *Mock {
	t.Helper()
	s, found := services[contractName]
	if !found {
		t.Fatalf("chatmock: no service is named %q", contractName)
	}
	m := &Mock{Recipient: s.recipient, Token: s.token, MaxRatePerSecond: s.maxRatePerSecond, t: t, contractName: contractName, service: s}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.URL = server.URL + s.requestURI
	return m
}

// NewReceiverInput returns a receiver for the mock, with a rate that keeps tests fast.
func (m *Mock) NewReceiverInput() models.ReceiverInput {
	input := models.ReceiverInput{Contract: new(m.contractName), URL: new(m.URL), Recipient: new(m.Recipient), RatePerSecond: new(1000.0)}
	if m.Token != "" {
		input.Headers = &map[string]string{"Authorization": "Bearer " + m.Token}
	}
	return input
}

func (m *Mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the sender was stopped
	}
	text, err := m.service.validateRequest(r, body)
	if err != nil {
		m.t.Errorf("chatmock: %s rejects the request: %v\n%.500s", m.contractName, err, body)
		http.Error(w, "invalid_payload", http.StatusBadRequest)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	retryKey := r.Header.Get(retryKeyHeader)
	accept := func() {
		m.messages = append(m.messages, Message{Text: text, Body: string(body), Header: r.Header})
		m.acceptedRetryKeys = append(m.acceptedRetryKeys, retryKey)
	}
	switch {
	case m.isRevoked:
		http.Error(w, "revoked", m.service.revokedStatus)
	case retryKey != "" && slices.Contains(m.acceptedRetryKeys, retryKey):
		http.Error(w, `{"message":"The retry key is already accepted"}`, http.StatusConflict)
	case m.nextResponse != nil:
		m.nextResponse(w, accept)
		m.nextResponse = nil
	default:
		accept()
		w.WriteHeader(m.service.successStatus)
	}
}

func (s service) validateRequest(r *http.Request, body []byte) (text string, err error) {
	expectedURI, expectedAuthorization := s.requestURI+s.requiredQuery, ""
	if s.token != "" {
		expectedAuthorization = "Bearer " + s.token
	}
	switch {
	case r.Method != http.MethodPost || r.RequestURI != expectedURI:
		return "", fmt.Errorf("the request is %s %s, expected POST %s", r.Method, r.RequestURI, expectedURI)
	case r.Header.Get("Content-Type") != "application/json":
		return "", fmt.Errorf("the content type is %q", r.Header.Get("Content-Type"))
	case r.Header.Get("Authorization") != expectedAuthorization:
		return "", fmt.Errorf("the Authorization header is %q, expected %q", r.Header.Get("Authorization"), expectedAuthorization)
	}
	if text, err = s.parseRequest(r.Header, body); err == nil && text == "" {
		err = errors.New("the message is empty")
	}
	return text, err
}

// ListMessages returns the accepted messages, in order of arrival.
func (m *Mock) ListMessages() []Message {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.messages)
}

// WaitForMessages returns the accepted messages once there are at least count.
func (m *Mock) WaitForMessages(t testing.TB, count int) []Message {
	t.Helper()
	testsupport.WaitUntil(t, fmt.Sprintf("%d messages in %s", count, m.contractName), func() bool { return len(m.ListMessages()) >= count })
	return m.ListMessages()
}

// RateLimitNext responds to the next request with the service's 429, which asks for a delay of seconds if it can.
func (m *Mock) RateLimitNext(seconds int) {
	m.setNextResponse(func(w http.ResponseWriter, _ func()) { m.service.writeRateLimit(w, seconds) })
}

// FailNextAfterAccepting posts the next message but responds 500, as a service may.
func (m *Mock) FailNextAfterAccepting() {
	m.setNextResponse(func(w http.ResponseWriter, accept func()) {
		accept()
		w.WriteHeader(http.StatusInternalServerError)
	})
}

func (m *Mock) setNextResponse(respond func(http.ResponseWriter, func())) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.nextResponse = respond
}

// Revoke makes the service respond as it does once the webhook is deleted or the token revoked.
func (m *Mock) Revoke() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.isRevoked = true
}
