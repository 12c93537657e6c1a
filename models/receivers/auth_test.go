package receivers_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/contract"
	"postern/models/modeltest"
	"postern/models/stores"
	"postern/models/testsupport/authmock"
)

func newBasicAuth(username, password string) models.Nullable[models.ReceiverAuth] {
	return models.NewNullable(&models.ReceiverAuth{Type: "basic", Username: username, Password: password})
}

func newOAuth2Auth(tokenURL, clientSecret string) models.Nullable[models.ReceiverAuth] {
	return models.NewNullable(&models.ReceiverAuth{Type: "oauth2", TokenURL: tokenURL, ClientID: "cms", ClientSecret: clientSecret})
}

// listFieldErrors returns "field code" for each invalid field.
func listFieldErrors(err error) (descriptions []string) {
	if err == nil {
		return nil
	}
	for _, fieldErr := range models.ToPublicError(err).ListFieldErrors() {
		descriptions = append(descriptions, fieldErr.Field+" "+fieldErr.Code)
	}
	return descriptions
}

func TestCreateReceiver_MovesURLCredentialsToAuth(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	for userinfo, expected := range map[string]models.ReceiverAuth{
		"hook:p%40ss":         {Type: "basic", Username: "hook", Password: "p@ss"},
		"a%40b.example:p@s+:": {Type: "basic", Username: "a@b.example", Password: "p@s+:"},
		"ผู้ใช้:รหัส%2F":      {Type: "basic", Username: "ผู้ใช้", Password: "รหัส/"},
		"sk_live_1":           {Type: "basic", Username: "sk_live_1"},
	} {
		receiver := d.AddReceiver(models.ReceiverInput{URL: new(" https://" + userinfo + "@host.example/in?by=a@b")})
		assert.Equal(t, "https://host.example/in?by=a@b", modeltest.GetFullURL(receiver.URL))
		assert.Contains(t, []string{receiver.Auth.Username, receiver.Auth.Password}, models.Masked)
		assert.Equal(t, receiver.Version, d.ChangeReceiver(receiver, models.ReceiverInput{Auth: models.NewNullable(receiver.Auth)}).Version)
		target, err := d.Receivers.GetTarget(t.Context(), d.Main, receiver.ID)
		require.NoError(t, err)
		assert.Equal(t, []contract.Header{{Name: "Authorization", Value: models.FormatBasicAuthorization(expected.Username, expected.Password)}}, target.ExtraHeaders)
	}
}

func TestCreateReceiver_ValidatesAuth(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	certificatePEM, keyPEM := authmock.NewCertificate(t, "cms", time.Now().Add(time.Hour))
	expiredPEM, expiredKeyPEM := authmock.NewCertificate(t, "old", time.Now().Add(-time.Hour))
	for expected, input := range map[string]models.ReceiverInput{
		"auth.type invalid_auth_type":                    {Auth: models.NewNullable(&models.ReceiverAuth{Username: "a", Password: "b"})},
		"auth.type auth_basic_fields":                    {Auth: models.NewNullable(&models.ReceiverAuth{Type: "basic", Username: "a", ClientID: "b"})},
		"auth.type auth_with_polling":                    {Auth: newBasicAuth("a", "b"), Transport: new(models.TransportPoll), URL: new("")},
		"auth.username auth_username_colon":              {Auth: newBasicAuth("a:b", "c")},
		"auth.username auth_username_required":           {Auth: newBasicAuth("", "")},
		"auth.password auth_control_character":           {Auth: newBasicAuth("a", "b\nc")},
		"auth.password auth_nothing_to_keep":             {Auth: newBasicAuth("a", models.Masked)},
		"auth.token_url url_invalid_scheme":              {Auth: newOAuth2Auth("login.example", "s")},
		"auth.client_secret auth_client_secret_required": {Auth: newOAuth2Auth("https://login.example", "")},
		"url url_has_credentials":                        {Auth: newBasicAuth("a", "b"), URL: new("https://c:d@host.example")},
		"headers authorization_header_conflict":          {Auth: newBasicAuth("a", "b"), Headers: &map[string]string{"authorization": "x"}},
		"headers header_partly_masked":                   {Headers: &map[string]string{"Authorization": "Bearer ****"}},
		"client_certificate certificate_missing":         {ClientCertificate: &keyPEM},
		"client_certificate certificate_key_missing":     {ClientCertificate: &certificatePEM},
		"client_certificate certificate_key_mismatch":    {ClientCertificate: new(certificatePEM + expiredKeyPEM)},
		"client_certificate certificate_key_encrypted":   {ClientCertificate: new(certificatePEM + strings.ReplaceAll(keyPEM, "PRIVATE", "ENCRYPTED PRIVATE"))},
		"client_certificate certificate_invalid":         {ClientCertificate: new(certificatePEM + keyPEM[:100])},
		"client_certificate certificate_expired":         {ClientCertificate: new(expiredPEM + expiredKeyPEM)},
		"client_certificate certificate_needs_https":     {ClientCertificate: new(certificatePEM + keyPEM), URL: new("http://host.example")},
	} {
		if input.URL == nil {
			input.URL = new("https://host.example")
		}
		_, _, err := d.Receivers.CreateReceiver(t.Context(), d.Main, modeltest.Actor, input)
		assert.Equal(t, []string{expected}, listFieldErrors(err))
	}
}

func TestCreateReceiver_AcceptsPastedCertificate(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	expiresAt := time.Now().Add(time.Hour).Truncate(time.Second)
	certificatePEM, keyPEM := authmock.NewCertificate(t, "cms", expiresAt)
	both := certificatePEM + keyPEM
	for _, text := range []string{
		keyPEM + certificatePEM, strings.TrimSpace(certificatePEM) + keyPEM, "Bag Attributes\n" + both,
		strings.ReplaceAll(both, "\n", "\r\n    "), strings.ReplaceAll(both, "\n", `\n`), strings.ReplaceAll(both, "\n", " "),
	} {
		receiver := d.AddReceiver(models.ReceiverInput{ClientCertificate: &text})
		assert.Equal(t, "CN=cms", receiver.ClientCertificateSubject)
		assert.WithinDuration(t, expiresAt, *receiver.ClientCertificateExpiresAt, 0)
		assert.Zero(t, d.ChangeReceiver(receiver, models.ReceiverInput{ClientCertificate: new("")}).ClientCertificateInfo)
	}
}

func TestUpdateReceiver_CredentialsDoNotFollowToAnotherHost(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	certificatePEM, keyPEM := authmock.NewCertificate(t, "cms", time.Now().Add(time.Hour))
	const tokenURL = "https://login.example/token"
	for field, c := range map[string]struct{ entered, masked models.ReceiverInput }{
		"headers":            {models.ReceiverInput{Headers: &map[string]string{"X-Key": "k"}}, models.ReceiverInput{Headers: &map[string]string{"x-key": " ****"}}},
		"auth.password":      {models.ReceiverInput{Auth: newBasicAuth("a", "b")}, models.ReceiverInput{Auth: newBasicAuth("a", "")}},
		"auth.username":      {models.ReceiverInput{Auth: newBasicAuth("key", "")}, models.ReceiverInput{Auth: newBasicAuth("****", "")}},
		"auth.client_secret": {models.ReceiverInput{Auth: newOAuth2Auth(tokenURL, "s")}, models.ReceiverInput{Auth: newOAuth2Auth(tokenURL, "****")}},
		"client_certificate": {models.ReceiverInput{ClientCertificate: new(certificatePEM + keyPEM)}, models.ReceiverInput{ClientCertificate: new("****")}},
	} {
		receiver := d.AddReceiver(c.entered)
		for _, input := range []models.ReceiverInput{{}, c.masked} {
			for _, address := range []string{"https://other.example/hook", "https://receiver.example:8443/hook", "http://receiver.example/hook"} {
				input.URL = &address
				_, err := d.Receivers.UpdateReceiver(t.Context(), d.Main, modeltest.Actor, receiver.ID, receiver.Version, input)
				assert.Equal(t, []string{field + " credential_host_changed"}, listFieldErrors(err))
			}
		}
		c.masked.URL = new("https://RECEIVER.example:443/other")
		d.ChangeReceiver(receiver, c.masked)
		c.entered.URL = new("https://other.example/hook")
		d.ChangeReceiver(receiver, c.entered)
	}

	receiver := d.AddReceiver(models.ReceiverInput{Auth: newOAuth2Auth(tokenURL, "s"), ClientCertificate: new(certificatePEM + keyPEM)})
	_, err := d.Receivers.UpdateReceiver(t.Context(), d.Main, modeltest.Actor, receiver.ID, receiver.Version,
		models.ReceiverInput{Auth: newOAuth2Auth("https://other.example/token", "****")})
	assert.Equal(t, []string{"auth.client_secret credential_host_changed", "client_certificate credential_host_changed"}, listFieldErrors(err))
	assert.Nil(t, d.ChangeReceiver(receiver, models.ReceiverInput{Auth: models.NewNullable[models.ReceiverAuth](nil)}).Auth)
}

func TestChangeSecretKey_KeepsAuthEncryptedAndUsable(t *testing.T) {
	d := modeltest.NewParallelDatabase(t)
	certificatePEM, keyPEM := authmock.NewCertificate(t, "cms", time.Now().Add(time.Hour))
	receiver := d.AddReceiver(models.ReceiverInput{Auth: newBasicAuth("hook", "password-marker")})
	d.ChangeReceiver(receiver, models.ReceiverInput{Auth: newOAuth2Auth("https://login.example", "secret-marker"), ClientCertificate: new(certificatePEM + keyPEM)})
	d.AddReceiver(models.ReceiverInput{Auth: newBasicAuth("key-marker", "")})
	_, err := d.Receivers.ChangeSecretKey(t.Context(), modeltest.OtherSecretKey)
	require.NoError(t, err)

	dump := modeltest.DumpDatabase(t, d.URL)
	for _, marker := range []string{"-marker", strings.Split(keyPEM, "\n")[2]} {
		assert.False(t, strings.Contains(dump, marker), "the dump contains %q", marker)
	}
	reopened, site := modeltest.Open(t, stores.Config{DatabaseURL: d.URL, SecretKey: modeltest.OtherSecretKey})
	target, err := reopened.Receivers.GetTarget(t.Context(), site, receiver.ID)
	require.NoError(t, err)
	assert.Equal(t, "secret-marker", target.OAuth2.ClientSecret)
	assert.Equal(t, "cms", target.TLSCertificate.Leaf.Subject.CommonName)
}
