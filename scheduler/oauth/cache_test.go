package oauth_test

import (
	"context"
	"fmt"
	"net/url"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/scheduler/egress"
	"postern/scheduler/oauth"
)

const responseDelay = time.Second

// fakeEndpoint responds after responseDelay, on the clock of package synctest.
type fakeEndpoint struct {
	respond  func(requestNumber int) egress.Result
	requests []egress.Request
}

func (e *fakeEndpoint) Post(_ context.Context, request egress.Request) egress.Result {
	e.requests = append(e.requests, request)
	time.Sleep(responseDelay)
	return e.respond(len(e.requests))
}

func newIssuingEndpoint(extraMembers string) *fakeEndpoint {
	return &fakeEndpoint{respond: func(number int) egress.Result {
		return egress.Result{Status: 200, Body: fmt.Appendf(nil, `{"access_token": "token-%d"%s}`, number, extraMembers)}
	}}
}

func newGrant() oauth.Grant {
	return oauth.Grant{Site: "main", ReceiverID: models.NewID(), Timeout: 10 * time.Second, Auth: models.ReceiverAuth{
		Type: models.AuthOAuth2, TokenURL: "https://login.example/tenant/token", ClientID: "cms", ClientSecret: "hunter2+x",
	}}
}

func getToken(t *testing.T, cache *oauth.Cache, grant oauth.Grant, rejectedToken string) string {
	token, err := cache.GetToken(t.Context(), grant, rejectedToken)
	assert.Nil(t, err)
	return token
}

func TestGetToken_ConcurrentCallersShareOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		endpoint, grant := newIssuingEndpoint(""), newGrant()
		cache := oauth.NewCache(endpoint)
		for _, step := range []struct{ rejected, expected string }{{"", "token-1"}, {"token-1", "token-2"}, {"token-1", "token-2"}} {
			var callers sync.WaitGroup
			for range 50 {
				callers.Go(func() { assert.Equal(t, step.expected, getToken(t, cache, grant, step.rejected)) })
			}
			callers.Wait()
		}
		assert.Len(t, endpoint.requests, 2)
	})
}

func TestGetToken_RenewsBeforeExpiry(t *testing.T) {
	for members, expectedAge := range map[string]time.Duration{
		`, "expires_in": 100`: 90 * time.Second, `, "expires_in": "7200"`: 119 * time.Minute, ``: 59 * time.Minute,
		`, "expires_in": 1e300`: 24*time.Hour - time.Minute,
	} {
		synctest.Test(t, func(t *testing.T) {
			cache, grant := oauth.NewCache(newIssuingEndpoint(members)), newGrant()
			getToken(t, cache, grant, "")
			time.Sleep(expectedAge - responseDelay - time.Millisecond)
			cache.EvictExpired()
			assert.Equal(t, "token-1", getToken(t, cache, grant, ""), members)
			time.Sleep(time.Millisecond)
			assert.Equal(t, "token-2", getToken(t, cache, grant, ""), members)
		})
	}
}

func TestGetToken_OtherReceiverOrSettingsGetOwnToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		endpoint, grant := newIssuingEndpoint(""), newGrant()
		cache := oauth.NewCache(endpoint)
		getToken(t, cache, grant, "")
		assert.Equal(t, "token-2", getToken(t, cache, newGrant(), ""))
		grant.Auth.Scopes, grant.Auth.Audience = []string{"read", "write"}, "https://api.example"
		assert.Equal(t, "token-3", getToken(t, cache, grant, ""))
		expected := url.Values{"grant_type": {"client_credentials"}, "scope": {"read write"}, "audience": {"https://api.example"}}
		assert.Equal(t, expected.Encode(), string(endpoint.requests[2].Body))
	})
}

func TestGetToken_ExplainsFailureAndDoesNotCacheIt(t *testing.T) {
	respondWith := func(status int, body string) egress.Result { return egress.Result{Status: status, Body: []byte(body)} }
	for _, c := range []struct {
		result          egress.Result
		expectedFailure egress.Failure
		expectedCause   string
	}{
		{respondWith(400, `{"error": "invalid_scope", "error_description": "Not for hunter2%2Bx."}`), egress.Transport, "The token endpoint responded 400 Bad Request: invalid_scope: Not for ****."},
		{respondWith(200, `{"error": "bad_code"}`), egress.Transport, "The token endpoint responded 200 OK: bad_code."},
		{respondWith(302, `moved`), egress.Transport, "The token endpoint responded 302 Found."},
		{respondWith(200, `<html>`), egress.Transport, "The response is not JSON with a valid access_token. Check the token URL."},
		{respondWith(200, `{"access_token": "a\nb"}`), egress.Transport, "The response is not JSON with a valid access_token. Check the token URL."},
		{respondWith(200, `{"access_token": "abcd", "token_type": "mac"}`), egress.Transport, `The token_type is "mac", not Bearer.`},
		{egress.Result{Failure: egress.UnknownHost, Error: "No such host"}, egress.Transport, "No such host"},
		{egress.Result{Failure: egress.Blocked, Error: "Blocked"}, egress.Blocked, "Blocked"},
	} {
		synctest.Test(t, func(t *testing.T) {
			endpoint, grant := &fakeEndpoint{respond: func(int) egress.Result { return c.result }}, newGrant()
			cache := oauth.NewCache(endpoint)
			_, err := cache.GetToken(t.Context(), grant, "")
			require.NotNil(t, err, c.expectedCause)
			assert.Equal(t, "No OAuth2 token from https://login.example. "+c.expectedCause, err.Result.Error)
			assert.Equal(t, c.expectedFailure, err.Result.Failure)
			assert.Zero(t, err.Result.Status)

			endpoint.respond = newIssuingEndpoint("").respond
			assert.NotEmpty(t, getToken(t, cache, grant, ""))
		})
	}
}

func TestGetToken_CallerTimeoutDoesNotCancelSharedRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, grant := oauth.NewCache(newIssuingEndpoint("")), newGrant()
		ctx, cancel := context.WithTimeout(t.Context(), responseDelay/2)
		defer cancel()
		_, err := cache.GetToken(ctx, grant, "")
		require.NotNil(t, err)
		assert.Equal(t, egress.Timeout, err.Result.Failure)
		assert.Equal(t, "token-1", getToken(t, cache, grant, ""))
	})
}
