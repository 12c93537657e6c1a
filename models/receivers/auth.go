package receivers

import (
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"postern/models"
	"postern/models/audit"
	"postern/models/contract"
	"postern/models/redact"
)

const maxAuthValueLength = 2048

// applyAuthInput copies input's auth and client_certificate, and moves the credentials in its URL to auth.
// Credentials that conflict with another auth stay in the URL, where validation rejects them.
func (d *draft) applyAuthInput(input models.ReceiverInput) {
	given := resolveAuthInput(d.AuthValues, input.Auth)
	if input.Auth.IsGiven {
		d.AuthValues = mergeAuth(d.AuthValues, given)
	}
	if !isMaskedOrOmitted(input.ClientCertificate) {
		d.CertificatePEM = normalizePEM(*input.ClientCertificate)
	}
	remainder, auth, found := models.CutURLCredentials(d.fullURL)
	if !found || d.AuthValues.Type == models.AuthOAuth2 {
		return
	}
	if given.Password == "" || isMaskedOrOmitted(&given.Password) || d.AuthValues.Password == auth.Password {
		d.fullURL, d.AuthValues = remainder, auth
	}
}

// resolveAuthInput returns input with Masked for each stored credential that it keeps by omission: all of them if it
// is absent, and otherwise the client secret, or the password of the same user.
func resolveAuthInput(stored models.ReceiverAuth, input models.Nullable[models.ReceiverAuth]) (given models.ReceiverAuth) {
	if !input.IsGiven {
		input.Value = stored.Mask()
	}
	models.SetIfGiven(&given, input.Value)
	if models.NormalizeEnum(given.Type) != stored.Type {
		return given
	}
	if stored.ClientSecret != "" && given.ClientSecret == "" {
		given.ClientSecret = models.Masked
	}
	if stored.Password != "" && given.Password == "" && models.TrimInvisible(given.Username) == stored.Username {
		given.Password = models.Masked
	}
	return given
}

// mergeAuth returns given, normalised, with each masked value filled in from stored.
func mergeAuth(stored, given models.ReceiverAuth) models.ReceiverAuth {
	unmask := func(givenValue, storedValue string) string {
		if isMaskedOrOmitted(&givenValue) && storedValue != "" {
			return storedValue
		}
		return models.TrimInvisible(givenValue)
	}
	merged := models.ReceiverAuth{
		Type:         models.NormalizeEnum(given.Type),
		Username:     unmask(given.Username, stored.Username),
		Password:     unmask(given.Password, stored.Password),
		TokenURL:     models.TrimInvisible(given.TokenURL),
		ClientID:     models.TrimInvisible(given.ClientID),
		ClientSecret: unmask(given.ClientSecret, stored.ClientSecret),
		Audience:     models.TrimInvisible(given.Audience),
	}
	for _, scopes := range given.Scopes {
		merged.Scopes = append(merged.Scopes, strings.Fields(scopes)...)
	}
	if merged.Type == models.AuthNone {
		return models.ReceiverAuth{}
	}
	if stored.Password == "" && merged.Password != "" && isMaskedOrOmitted(&given.Username) {
		merged.Username = models.Masked // invalid: beside a password, the stored API key would be shown
	}
	return merged
}

func isMaskedOrOmitted(value *string) bool {
	return value == nil || models.TrimInvisible(*value) == models.Masked
}

// normalizeAndValidateAuth normalises the token URL, and returns an error for every invalid field of auth.
func (d *draft) normalizeAndValidateAuth() error {
	auth := &d.AuthValues
	if d.IsPolling() && auth.Type != "" {
		return models.InvalidField("auth.type", "auth_with_polling", "Postern sends no request to a polling receiver, so it takes no authentication.")
	}
	var errs []error
	switch auth.Type {
	case models.AuthBasic:
		errs = append(errs, checkBasicAuth(*auth))
	case models.AuthOAuth2:
		var urlErr error
		auth.TokenURL, urlErr = models.NormalizeURL(auth.TokenURL)
		errs = append(errs, toTokenURLError(urlErr), checkOAuth2(*auth))
	default:
		if reflect.ValueOf(*auth).IsZero() {
			return nil
		}
		return models.InvalidField("auth.type", "invalid_auth_type", "The type of authentication must be basic, oauth2 or none.")
	}
	isAuthorization := func(name string) bool { return strings.EqualFold(name, "Authorization") }
	if slices.ContainsFunc(slices.Collect(maps.Keys(d.HeaderValues)), isAuthorization) {
		errs = append(errs, models.InvalidField("headers", "authorization_header_conflict",
			"Authentication sets the Authorization header. Remove this header, or the authentication."))
	}
	return models.JoinErrors(errs...)
}

func checkBasicAuth(auth models.ReceiverAuth) error {
	var usernameErr, typeErr error
	if auth.Username == "" && auth.Password == "" {
		usernameErr = models.InvalidField("auth.username", "auth_username_required", "Basic authentication needs a user name or a password.")
	} else if strings.Contains(auth.Username, ":") {
		usernameErr = models.InvalidField("auth.username", "auth_username_colon", "A user name cannot contain a colon in basic authentication.")
	}
	if auth.TokenURL+auth.ClientID+auth.ClientSecret+auth.Audience != "" || auth.Scopes != nil {
		typeErr = models.InvalidField("auth.type", "auth_basic_fields", "Basic authentication takes only username and password.")
	}
	return models.JoinErrors(typeErr, usernameErr, checkAuthValue("auth.username", auth.Username), checkAuthValue("auth.password", auth.Password))
}

func checkOAuth2(auth models.ReceiverAuth) error {
	var errs []error
	if auth.Username+auth.Password != "" {
		errs = append(errs, models.InvalidField("auth.type", "auth_oauth2_fields", "OAuth2 takes client_id and client_secret, not username and password."))
	}
	if auth.ClientID == "" {
		errs = append(errs, models.InvalidField("auth.client_id", "auth_client_id_required", "OAuth2 needs a client ID."))
	}
	if auth.ClientSecret == "" {
		errs = append(errs, models.InvalidField("auth.client_secret", "auth_client_secret_required", "OAuth2 needs a client secret."))
	}
	return models.JoinErrors(append(errs,
		checkAuthValue("auth.client_id", auth.ClientID),
		checkAuthValue("auth.client_secret", auth.ClientSecret),
		checkAuthValue("auth.scopes", strings.Join(auth.Scopes, " ")),
		checkAuthValue("auth.audience", auth.Audience),
	)...)
}

func checkAuthValue(field, value string) error {
	if strings.ContainsFunc(value, unicode.IsControl) {
		return models.InvalidField(field, "auth_control_character", "The value must be one line of text, without control characters.")
	}
	if value == models.Masked {
		return models.InvalidField(field, "auth_nothing_to_keep", "**** keeps a saved value, but there is none. Enter the value itself.")
	}
	return models.CheckText(field, value, maxAuthValueLength)
}

// toTokenURLError reassigns an error about a URL to the field auth.token_url.
func toTokenURLError(err error) error {
	if err == nil {
		return nil
	}
	return models.ToPublicError(err).WithField("auth.token_url")
}

// checkTokenDestination applies the address guard to a valid token URL that has changed.
func (s *Store) checkTokenDestination(site models.Site, before, after draft) error {
	tokenURL, err := models.NormalizeURL(after.AuthValues.TokenURL)
	if err != nil || tokenURL == before.AuthValues.TokenURL || s.checkDestination == nil {
		return nil //nolint:nilerr // normalizeAndValidateAuth reports an invalid URL
	}
	destination, _ := url.Parse(tokenURL)
	if err := s.checkDestination(site.Slug, destination); err != nil {
		return toTokenURLError(toDestinationError(err))
	}
	return nil
}

func compareAuth(a, b models.ReceiverAuth) audit.AuditChange {
	format := func(auth models.ReceiverAuth) string {
		if auth.Type == models.AuthOAuth2 {
			return auth.Type + " at " + redact.GetOrigin(auth.TokenURL)
		}
		return auth.Type
	}
	return audit.CompareRedacted("auth", format(a), format(b), !reflect.DeepEqual(a, b))
}

// listAuthValues returns the credentials of auth, in each form that a receiver may repeat.
func listAuthValues(auth models.ReceiverAuth) []string {
	if auth.Type != models.AuthBasic {
		return []string{auth.ClientSecret}
	}
	encoded := strings.TrimPrefix(models.FormatBasicAuthorization(auth.Username, auth.Password), "Basic ")
	if auth.Password == "" {
		return []string{encoded, auth.Username}
	}
	return []string{encoded, auth.Password}
}

// setAuthentication prepares the basic authentication, OAuth2 client and client certificate in c for sending.
func (t *Target) setAuthentication(c credentials) (err error) {
	switch auth := c.AuthValues; auth.Type {
	case models.AuthBasic:
		t.ExtraHeaders = append(t.ExtraHeaders, contract.Header{Name: "Authorization", Value: models.FormatBasicAuthorization(auth.Username, auth.Password)})
	case models.AuthOAuth2:
		t.OAuth2 = &auth
	}
	if c.CertificatePEM != "" {
		t.TLSCertificate, err = parseCertificate(c.CertificatePEM)
	}
	return err
}
