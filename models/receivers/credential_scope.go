package receivers

import (
	"maps"
	"slices"
	"strings"

	"postern/models"
	"postern/models/redact"
)

// checkCredentials validates what depends on both the stored draft and input, which has been applied to after.
func (s *Store) checkCredentials(site models.Site, before draft, after *draft, input models.ReceiverInput) error {
	return models.JoinErrors(
		checkCredentialScope(before, *after, input),
		checkPartlyMaskedHeaders(before.HeaderValues, after.HeaderValues),
		s.checkTokenDestination(site, before, *after),
		after.validateCertificate(before.CertificatePEM),
	)
}

// checkCredentialScope returns an error for each stored credential that would reach another origin although input
// does not contain it. Otherwise anyone who may edit a receiver could read its credentials at a server of their own.
func checkCredentialScope(before, after draft, input models.ReceiverInput) error {
	if before.Version == 0 {
		return nil
	}
	isMoved := !isSameOrigin(before.fullURL, after.fullURL)
	tokenURL := after.AuthValues.TokenURL
	isTokenURLMoved := tokenURL != "" && !isSameOrigin(before.AuthValues.TokenURL, tokenURL)

	var fields []string
	if isMoved {
		fields = after.listKeptValueFields(input)
	}
	// The client secret also counts when the receiver moves, because the access token goes there.
	if field := findKeptAuthField(before.AuthValues, after.AuthValues, input); field != "" && (isMoved || isTokenURLMoved) {
		fields = append(fields, field)
	}
	// The certificate is also presented to the token endpoint.
	if after.CertificatePEM != "" && isMaskedOrOmitted(input.ClientCertificate) && (isMoved || isTokenURLMoved && !isSameOrigin(before.fullURL, tokenURL)) {
		fields = append(fields, certificateField)
	}
	var errs []error
	for _, field := range fields {
		errs = append(errs, models.InvalidField(field, "credential_host_changed",
			"The host has changed, and a saved credential is never sent to another host. Enter it again, or remove it."))
	}
	return models.JoinErrors(errs...)
}

// isSameOrigin compares the scheme, host and port of two normalised URLs.
func isSameOrigin(a, b string) bool {
	getOrigin := func(fullURL string) string {
		origin := redact.GetOrigin(fullURL)
		if strings.HasPrefix(origin, "https://") {
			return strings.TrimSuffix(origin, ":443")
		}
		return strings.TrimSuffix(origin, ":80")
	}
	return getOrigin(a) == getOrigin(b)
}

// listKeptValueFields returns those of headers and template_secrets in which d has a value that input does not spell out.
func (d *draft) listKeptValueFields(input models.ReceiverInput) (fields []string) {
	if keepsStoredValue(d.HeaderValues, input.Headers) {
		fields = append(fields, "headers")
	}
	if keepsStoredValue(d.TemplateSecretValues, input.TemplateSecrets) {
		fields = append(fields, "template_secrets")
	}
	return fields
}

// keepsStoredValue reports whether merged has a value that is not spelled out in given.
func keepsStoredValue(merged map[string]string, given *map[string]string) bool {
	if given == nil {
		return len(merged) > 0
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(*given)), func(value string) bool { return isMaskedOrOmitted(&value) })
}

// findKeptAuthField returns the field of merged whose credential is not spelled out in input, or "".
func findKeptAuthField(stored, merged models.ReceiverAuth, input models.ReceiverInput) string {
	given := resolveAuthInput(stored, input.Auth)
	if input.URL != nil && merged.Type == models.AuthBasic {
		if _, _, found := models.CutURLCredentials(*input.URL); found {
			return ""
		}
	}
	switch {
	case merged.Type == "":
		return ""
	case isMaskedOrOmitted(&given.ClientSecret):
		return "auth.client_secret"
	case isMaskedOrOmitted(&given.Password):
		return "auth.password"
	case isMaskedOrOmitted(&given.Username):
		return "auth.username"
	}
	return ""
}

// checkPartlyMaskedHeaders rejects a new value such as "Bearer ****", which would be sent literally.
func checkPartlyMaskedHeaders(stored, merged map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		if value := merged[name]; value != stored[name] && slices.Contains(strings.Fields(value), models.Masked) {
			return models.InvalidField("headers", "header_partly_masked",
				"The value of %s contains ****, which would be sent as it is. Enter the whole value, or only **** to keep the saved one.", name)
		}
	}
	return nil
}
