package models

import (
	"encoding/base64"
	"net/url"
	"strings"
	"time"
)

// The values of ReceiverAuth.Type.
const (
	AuthNone   = "none"
	AuthBasic  = "basic"
	AuthOAuth2 = "oauth2"
)

// ReceiverAuth is how Postern authenticates to a receiver. In an input, Masked keeps the stored value.
type ReceiverAuth struct {
	Type         string   `json:"type" jsonschema:"basic, oauth2 or none."`
	Username     string   `json:"username,omitempty" credential:"optional"`
	Password     string   `json:"password,omitempty" credential:"true"`
	TokenURL     string   `json:"token_url,omitempty" credential:"optional"`
	ClientID     string   `json:"client_id,omitempty" credential:"optional"`
	ClientSecret string   `json:"client_secret,omitempty" credential:"true"`
	Scopes       []string `json:"scopes,omitempty"`
	Audience     string   `json:"audience,omitempty"`
}

// ClientCertificateInfo is what may be shown of a receiver's TLS client certificate. It is zero if there is none.
type ClientCertificateInfo struct {
	// ClientCertificate is Masked.
	ClientCertificate          string     `json:"client_certificate,omitempty"`
	ClientCertificateSubject   string     `json:"client_certificate_subject,omitempty"`
	ClientCertificateExpiresAt *time.Time `json:"client_certificate_expires_at,omitempty"`
}

// Mask returns a copy of a without its credentials, or nil if a is zero. A user name without a password is an
// API key, so it is masked too.
func (a ReceiverAuth) Mask() *ReceiverAuth {
	switch {
	case a.Type == "":
		return nil
	case a.Type == AuthOAuth2:
		a.ClientSecret = Masked
	case a.Password == "":
		a.Username = Masked
	default:
		a.Password = Masked
	}
	return &a
}

// FormatBasicAuthorization returns the value of an Authorization header, as RFC 7617 defines it.
func FormatBasicAuthorization(username, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(username+":"+password))
}

// CutURLCredentials removes the user information from rawURL, and returns it percent-decoded. found is false,
// and rawURL is unchanged, if there is none or it has an invalid escape.
func CutURLCredentials(rawURL string) (remainder string, auth ReceiverAuth, found bool) {
	scheme, rest, _ := strings.Cut(rawURL, "://")
	authority := rest
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		authority = rest[:end]
	}
	separator := strings.LastIndexByte(authority, '@')
	if separator < 0 {
		return rawURL, auth, false
	}
	escapedUsername, escapedPassword, _ := strings.Cut(authority[:separator], ":")
	username, usernameErr := url.PathUnescape(escapedUsername)
	password, passwordErr := url.PathUnescape(escapedPassword)
	if usernameErr != nil || passwordErr != nil {
		return rawURL, auth, false
	}
	return scheme + "://" + rest[separator+1:], ReceiverAuth{Type: AuthBasic, Username: username, Password: password}, true
}
