// Package authmock has loopback servers that enforce OAuth2 client credentials and TLS client certificates.
package authmock

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"postern/models"
	"postern/models/testsupport"
)

// The credentials that a TokenServer accepts. Both change under form encoding.
const (
	ClientID     = "postern:cms"
	ClientSecret = "Zx5+Qa1/Le6%Ru3=&Bw8"
)

// TokenServer is a token endpoint (RFC 6749, section 4.4). A malformed request fails the test.
type TokenServer struct {
	*testsupport.RecordingReceiver
	t                  testing.TB
	requiresBodyFields bool

	mu         sync.Mutex
	validToken string
}

// NewTokenServer starts a server that takes the client's credentials from the Authorization header or, if
// requiresBodyFields is set, only from the body.
func NewTokenServer(t testing.TB, requiresBodyFields bool) *TokenServer {
	s := &TokenServer{t: t, requiresBodyFields: requiresBodyFields}
	s.RecordingReceiver = testsupport.NewRecordingReceiver(t, s.IssueToken)
	return s
}

// NewAuth returns settings that s accepts.
func (s *TokenServer) NewAuth() *models.ReceiverAuth {
	return &models.ReceiverAuth{Type: models.AuthOAuth2, TokenURL: s.URL + "/token", ClientID: ClientID, ClientSecret: ClientSecret}
}

// IssueToken is the default handler. Each token revokes the previous one, and is longer than a response excerpt.
func (s *TokenServer) IssueToken(w http.ResponseWriter, r *http.Request) {
	assert.Equal(s.t, "POST /token", r.Method+" "+r.RequestURI)
	assert.Equal(s.t, "application/x-www-form-urlencoded", r.Header.Get("Content-Type"))
	assert.Equal(s.t, "client_credentials", r.PostFormValue("grant_type"))
	clientID, clientSecret, hasHeader := r.BasicAuth()
	assert.NotEqual(s.t, hasHeader, r.PostForm.Has("client_secret"), "a request uses exactly one method of client authentication")
	clientID, _ = url.QueryUnescape(clientID)
	clientSecret, _ = url.QueryUnescape(clientSecret)
	if s.requiresBodyFields {
		clientID, clientSecret = r.PostForm.Get("client_id"), r.PostForm.Get("client_secret")
	}
	w.Header().Set("Content-Type", "application/json")
	if clientID != ClientID || clientSecret != ClientSecret {
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = fmt.Fprint(w, `{"error": "invalid_client", "error_description": "Unknown client or wrong secret."}`)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.validToken = strings.Repeat(rand.Text(), 200)
	_, _ = fmt.Fprintf(w, `{"access_token": %q, "token_type": "bearer", "expires_in": 3600}`, s.validToken)
}

// RevokeToken invalidates the current token.
func (s *TokenServer) RevokeToken() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.validToken = ""
}

// RequireToken is the handler of a receiver. It responds 401 without the valid token, and repeats what it received.
func (s *TokenServer) RequireToken(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	authorization := r.Header.Get("Authorization")
	w.Header().Set("X-Request-Echo", authorization)
	if s.validToken == "" || authorization != "Bearer "+s.validToken {
		w.WriteHeader(http.StatusUnauthorized)
	}
	_, _ = fmt.Fprint(w, "received ", authorization) //nolint:gosec // no browser reads it
}
