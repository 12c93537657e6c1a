package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestUser_AddsAndRemovesOwners(t *testing.T) {
	t.Parallel()
	sh := newExternalDatabaseShell(t)
	sh.withStdin("correct horse battery\n").mustRun("user", "add", "watch@example.com", "--role", "observer")
	sh.withStdin("correct horse battery\n").mustRun("user", "add", "first@example.com", "--role", " Owner")
	assert.Contains(t, sh.mustFail("user", "remove", "first@example.com"), "is the last owner")
	sh.mustRun("user", "add", "watch@example.com", "--role", "owner")
	assert.Contains(t, sh.mustRun("user", "remove", "first@example.com"), "Removed the role owner")
	assert.Contains(t, sh.mustFail("user", "remove", "first@example.com"), "neither an owner nor an observer")
}

func TestServe_StartsWithoutPasswordsWhileProviderIsDown(t *testing.T) {
	t.Parallel()
	provider := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(provider.Close)
	sh := newExternalDatabaseShell(t)
	assert.Contains(t, sh.mustFail("serve", "--no-passwords"), "need --oidc-issuer")
	assert.Contains(t, sh.mustFail("serve", "--oidc-issuer", "id.example.com", "--oidc-client-id", "postern"), "https://")
	sh.withStdin("correct horse battery\n").mustRun("user", "add", "owner@example.com", "--role", "owner")
	s := sh.withEnv("POSTERN_OIDC_GROUP=cn=sre,dc=example=owner;dev=main:admin").
		startServer("--oidc-issuer", provider.URL, "--oidc-client-id", "postern", "--oidc-client-secret", "secret", "--no-passwords")
	assert.NotContains(t, s.getBody(s.url+"/sign-in"), `type="password"`)
	status, _ := s.sendRequest(http.MethodPost, s.url+"/oidc/start", "")
	assert.Equal(t, http.StatusServiceUnavailable, status)

	link := strings.TrimSpace(sh.mustRun("user", "sign-in-link", "owner@example.com", "--public-url", s.url))
	s.sendRequest(http.MethodPost, link, "")
	assert.Contains(t, s.getBody(s.url+"/owners"), "owner@example.com")
}
