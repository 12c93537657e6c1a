// Package oidc is the OpenID Connect relying party: the authorisation code flow with PKCE, state and nonce.
package oidc

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"postern/models/auth"
)

// requestTimeout bounds each request to the provider.
const requestTimeout = 5 * time.Second

// Config describes the provider and Postern's registration there.
type Config struct {
	Issuer, ClientID string
	// ClientSecret is empty for a public client.
	ClientSecret string
	// Scopes are requested in addition to openid, email and profile.
	Scopes []string
	// GroupsClaim is the name of a claim, or a dotted path to a nested one.
	GroupsClaim   string
	GroupMappings []GroupMapping
}

// Client signs people in at one provider. It holds no state of a sign-in, so any replica can finish one.
type Client struct {
	config     Config
	httpClient *http.Client
	// provider is nil until a discovery succeeds.
	provider atomic.Pointer[gooidc.Provider]
}

// New validates config and sends no request, so that a provider's outage does not prevent start-up.
func New(config Config) (*Client, error) {
	config.Issuer = strings.TrimSuffix(strings.TrimSpace(config.Issuer), "/.well-known/openid-configuration")
	config.ClientID, config.ClientSecret = strings.TrimSpace(config.ClientID), strings.TrimSpace(config.ClientSecret)
	issuer, err := url.Parse(config.Issuer)
	if err != nil || issuer.Hostname() == "" || issuer.Scheme != "https" && (issuer.Scheme != "http" || !isLoopback(issuer.Hostname())) {
		return nil, fmt.Errorf("the issuer %q must be an https:// URL, or an http:// URL on loopback", config.Issuer)
	}
	return &Client{config: config, httpClient: &http.Client{Timeout: requestTimeout}}, nil
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host) // a name yields the zero address, which is not loopback
	return address.IsLoopback() || host == "localhost"
}

// Flow holds the secrets that bind a provider's response to the browser that began the sign-in.
type Flow struct {
	State    string `json:"state"`
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`
}

// MatchesState reports whether state is the one that this flow sent.
func (f Flow) MatchesState(state string) bool { return isSameSecret(f.State, state) }

func isSameSecret(expected, actual string) bool {
	return expected != "" && subtle.ConstantTimeCompare([]byte(expected), []byte(actual)) == 1
}

// BeginFlow returns a new flow, and the provider's URL that the browser must open.
func (c *Client) BeginFlow(ctx context.Context, redirectURL string) (Flow, string, error) {
	provider, err := c.discoverProvider(gooidc.ClientContext(ctx, c.httpClient))
	if err != nil {
		return Flow{}, "", err
	}
	flow := Flow{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	return flow, c.buildOAuthConfig(provider, redirectURL).AuthCodeURL(flow.State, gooidc.Nonce(flow.Nonce), oauth2.S256ChallengeOption(flow.Verifier)), nil
}

// FinishFlow exchanges the code in the callback's query for a verified identity. The caller checks MatchesState first.
func (c *Client) FinishFlow(ctx context.Context, flow Flow, redirectURL string, query url.Values) (auth.Identity, error) {
	if query.Has("error") {
		return auth.Identity{}, fmt.Errorf("the provider returned the error %.100q: %.300q", query.Get("error"), query.Get("error_description"))
	}
	ctx = gooidc.ClientContext(ctx, c.httpClient)
	provider, err := c.discoverProvider(ctx)
	if err != nil {
		return auth.Identity{}, err
	}
	token, err := c.buildOAuthConfig(provider, redirectURL).Exchange(ctx, query.Get("code"), oauth2.VerifierOption(flow.Verifier))
	if err != nil {
		return auth.Identity{}, fmt.Errorf("exchange the authorisation code: %w", err)
	}
	rawIDToken, _ := token.Extra("id_token").(string) // Verify rejects an empty one
	idToken, err := provider.Verifier(&gooidc.Config{ClientID: c.config.ClientID}).Verify(ctx, rawIDToken)
	if err != nil {
		return auth.Identity{}, fmt.Errorf("verify the ID token: %w", err)
	}
	if !isSameSecret(flow.Nonce, idToken.Nonce) {
		return auth.Identity{}, errors.New("the ID token's nonce is not the one that was sent")
	}
	return c.readIdentity(ctx, provider, idToken, token)
}

// HasIssuer reports whether issuer is the configured one, ignoring a trailing slash.
func (c *Client) HasIssuer(issuer string) bool {
	return strings.TrimSuffix(issuer, "/") == strings.TrimSuffix(c.config.Issuer, "/")
}

func (c *Client) discoverProvider(ctx context.Context) (*gooidc.Provider, error) {
	if provider := c.provider.Load(); provider != nil {
		return provider, nil
	}
	provider, err := gooidc.NewProvider(ctx, c.config.Issuer)
	if mismatch, ok := errors.AsType[*gooidc.IssuerMismatchError](err); ok && c.HasIssuer(mismatch.Discovered) {
		provider, err = gooidc.NewProvider(ctx, mismatch.Discovered)
	}
	if err != nil {
		return nil, fmt.Errorf("discover the provider %s: %w", c.config.Issuer, err)
	}
	c.provider.Store(provider)
	return provider, nil
}

// buildOAuthConfig requests the scope groups only where it is advertised, because some providers reject unknown scopes.
func (c *Client) buildOAuthConfig(provider *gooidc.Provider, redirectURL string) *oauth2.Config {
	scopes := append([]string{gooidc.ScopeOpenID, "email", "profile"}, c.config.Scopes...)
	var metadata struct {
		Scopes []string `json:"scopes_supported"`
	}
	if len(c.config.GroupMappings) > 0 && provider.Claims(&metadata) == nil && slices.Contains(metadata.Scopes, "groups") && !slices.Contains(scopes, "groups") {
		scopes = append(scopes, "groups")
	}
	return &oauth2.Config{ClientID: c.config.ClientID, ClientSecret: c.config.ClientSecret, Endpoint: provider.Endpoint(), RedirectURL: redirectURL, Scopes: scopes}
}
