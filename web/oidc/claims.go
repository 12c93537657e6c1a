package oidc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"postern/models/auth"
)

// claimSet is a JSON object whose members' names come from the configuration.
type claimSet map[string]json.RawMessage

// getString returns "" for a claim that is absent or not a string.
func (c claimSet) getString(name string) (value string) {
	_ = json.Unmarshal(c[name], &value)
	return value
}

// isEmailVerified accepts a string too, which Amazon Cognito sends.
func (c claimSet) isEmailVerified() bool {
	return string(c["email_verified"]) == "true" || c.getString("email_verified") == "true"
}

// findClaim prefers a claim with exactly that name, which may be a URL with dots. It returns nil if there is none.
func (c claimSet) findClaim(path string) json.RawMessage {
	if value, found := c[path]; found {
		return value
	}
	var nested claimSet
	if name, rest, isNested := strings.Cut(path, "."); isNested && json.Unmarshal(c[name], &nested) == nil {
		return nested.findClaim(rest)
	}
	return nil
}

// parseGroups reads an array of strings, one string, or the member names of an object.
func parseGroups(claim json.RawMessage) ([]string, error) {
	var (
		groups []string
		group  string
		object claimSet
	)
	switch {
	case claim == nil || json.Unmarshal(claim, &groups) == nil:
		return groups, nil
	case json.Unmarshal(claim, &group) == nil:
		return []string{group}, nil
	case json.Unmarshal(claim, &object) == nil:
		return slices.Collect(maps.Keys(object)), nil
	}
	return nil, errors.New("the groups claim is not an array of strings, a string or an object")
}

// readIdentity asks the UserInfo endpoint for the claims that idToken lacks. An address and its email_verified always
// come from the same source.
func (c *Client) readIdentity(ctx context.Context, provider *gooidc.Provider, idToken *gooidc.IDToken, token *oauth2.Token) (auth.Identity, error) {
	var claims claimSet
	if err := idToken.Claims(&claims); err != nil {
		return auth.Identity{}, fmt.Errorf("read the ID token's claims: %w", err)
	}
	if party := claims.getString("azp"); idToken.Subject == "" || party != "" && party != c.config.ClientID {
		return auth.Identity{}, errors.New("the ID token has no sub, or its azp is another client")
	}
	groupsClaim := claims.findClaim(c.config.GroupsClaim)
	lacksEmail, lacksGroups := claims.getString("email") == "", groupsClaim == nil && len(c.config.GroupMappings) > 0
	if (lacksEmail || lacksGroups) && provider.UserInfoEndpoint() != "" {
		userInfo, err := fetchUserInfo(ctx, provider, token, idToken.Subject)
		if err != nil {
			return auth.Identity{}, fmt.Errorf("read the UserInfo endpoint: %w", err)
		}
		if lacksEmail {
			claims = userInfo
		}
		if lacksGroups {
			groupsClaim = userInfo.findClaim(c.config.GroupsClaim)
		}
	}
	roles, err := mapGroups(c.config.GroupMappings, groupsClaim)
	return auth.Identity{
		Issuer: idToken.Issuer, Subject: idToken.Subject, Email: claims.getString("email"), IsEmailVerified: claims.isEmailVerified(), GroupRoles: roles,
	}, err
}

func fetchUserInfo(ctx context.Context, provider *gooidc.Provider, token *oauth2.Token, subject string) (claims claimSet, err error) {
	userInfo, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return nil, err
	}
	if userInfo.Subject != subject {
		return nil, errors.New("its sub differs from the ID token's")
	}
	err = userInfo.Claims(&claims)
	return claims, err
}
