package main

import (
	"errors"
	"fmt"

	"postern/web/oidc"
)

type oidcFlags struct {
	Issuer       string              `name:"oidc-issuer" placeholder:"URL" help:"The OpenID Connect provider. Register PUBLIC_URL/oidc/callback there as the redirect URI."`
	ClientID     string              `name:"oidc-client-id" placeholder:"ID" help:"Postern's client ID at the provider."`
	ClientSecret string              `name:"oidc-client-secret" placeholder:"SECRET" help:"Its secret. Omit it for a public client."`
	Group        []oidc.GroupMapping `name:"oidc-group" sep:";" placeholder:"GROUP=ROLE" help:"Give a group's members the role owner, observer, or SITE:viewer, SITE:operator or SITE:admin. Repeatable."`
	GroupsClaim  string              `name:"oidc-groups-claim" default:"groups" help:"The claim that lists the groups, or a dotted path to it."`
	Scope        []string            `name:"oidc-scope" placeholder:"SCOPE" help:"A further scope to request. Repeatable."`
	NoPasswords  bool                `help:"Allow only single sign-on, and the links of 'postern user sign-in-link'."`

	// client is nil if single sign-on is not configured.
	client *oidc.Client
}

// initClient validates the flags and sets f.client.
func (f *oidcFlags) initClient() (err error) {
	switch {
	case f.Issuer == "" && (f.ClientID+f.ClientSecret != "" || len(f.Group)+len(f.Scope) > 0 || f.NoPasswords):
		return errors.New("--no-passwords and the other --oidc-* flags need --oidc-issuer")
	case f.Issuer == "":
		return nil
	case f.ClientID == "":
		return errors.New("--oidc-issuer needs --oidc-client-id")
	}
	f.client, err = oidc.New(oidc.Config{
		Issuer: f.Issuer, ClientID: f.ClientID, ClientSecret: f.ClientSecret, Scopes: f.Scope, GroupsClaim: f.GroupsClaim, GroupMappings: f.Group,
	})
	if err != nil {
		return fmt.Errorf("--oidc-issuer: %w", err)
	}
	return nil
}
