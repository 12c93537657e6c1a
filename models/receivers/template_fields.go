package receivers

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"postern/models"
	"postern/models/audit"
	"postern/models/contract"
)

const (
	maxTemplateSecrets      = 20
	maxTemplateSecretLength = 4096
)

var (
	templateSecretNamePattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	contentTypeAliases        = map[string]string{"json": contract.ContentTypeJSON, "form": contract.ContentTypeForm, "text": contract.ContentTypeText}
)

// applyTemplateInput is applyInput for the fields of custom and chat receivers.
func (d *draft) applyTemplateInput(input models.ReceiverInput) {
	models.SetIfGiven(&d.Template, input.Template)
	models.SetIfGiven(&d.Method, input.Method)
	models.SetIfGiven(&d.ContentType, input.ContentType)
	models.SetIfGiven(&d.SuccessStatuses, input.SuccessStatuses)
	if input.Recipient != nil {
		// A rate that was the default follows the recipient, since a Telegram group's is lower.
		if d.protocol != nil && d.Version > 0 && d.RatePerSecond == d.protocol.GetDefaultRate(d.Recipient) {
			d.RatePerSecond = 0
		}
		d.Recipient = *input.Recipient
	}
	if input.TemplateSecrets != nil {
		d.TemplateSecretValues = mergeHeaders(d.TemplateSecretValues, *input.TemplateSecrets)
	}
}

// normalizeTemplateFields fills in the contract's defaults, the URL's included.
func (d *draft) normalizeTemplateFields() {
	// A browser submits line breaks as CRLF.
	if d.Template = strings.ReplaceAll(strings.TrimPrefix(d.Template, "\ufeff"), "\r\n", "\n"); models.TrimInvisible(d.Template) == "" {
		d.Template = ""
	}
	d.Method, d.ContentType = strings.ToUpper(models.TrimInvisible(d.Method)), models.NormalizeEnum(d.ContentType)
	d.SuccessStatuses = slices.Compact(slices.Sorted(slices.Values(d.SuccessStatuses)))
	d.Recipient = models.TrimInvisible(d.Recipient)
	d.TemplateSecrets = maskValues(d.TemplateSecretValues)
	switch d.protocol.Kind {
	case contract.KindCustom:
		d.Method = cmp.Or(d.Method, d.protocol.Method)
		d.ContentType = cmp.Or(contentTypeAliases[d.ContentType], d.ContentType, d.protocol.ContentType)
	case contract.KindChat:
		d.fullURL = d.protocol.CompleteURL(models.TrimInvisible(d.fullURL))
		d.RatePerSecond = cmp.Or(d.RatePerSecond, d.protocol.GetDefaultRate(d.Recipient))
	}
	if name, token := findAuthorization(d.HeaderValues); d.protocol.Authorization == contract.AuthorizationBearerRequired &&
		token != "" && token != models.Masked && !strings.Contains(token, " ") {
		d.HeaderValues = maps.Clone(d.HeaderValues)
		d.HeaderValues[name] = "Bearer " + token
	}
}

// maskValues returns nil if values is empty.
func maskValues(values map[string]string) (masked map[string]string) {
	for name := range values {
		if masked == nil {
			masked = map[string]string{}
		}
		masked[name] = models.Masked
	}
	return masked
}

func findAuthorization(headers map[string]string) (name, value string) {
	for name, value := range headers {
		if strings.EqualFold(name, "Authorization") {
			return name, value
		}
	}
	return "", ""
}

// checkTemplateFields returns an error for every invalid field of applyTemplateInput, and for credentials that the service rejects.
func (d *draft) checkTemplateFields() error {
	var transportErr error
	if d.IsPolling() && d.protocol.Kind == contract.KindChat {
		transportErr = models.InvalidField("transport", "chat_with_polling", "A chat service cannot poll. Use the transport push.")
	}
	return models.JoinErrors(transportErr, d.checkUnusedFields(), d.checkRequestFields(), checkTemplateSecrets(d.TemplateSecretValues), d.checkRecipient(), d.checkAuthorizationHeader())
}

func (d *draft) checkUnusedFields() error {
	c := d.protocol
	isCustom := c.Kind == contract.KindCustom
	var errs []error
	for _, field := range []struct {
		name          string
		isSet, isUsed bool
	}{
		{"template", d.Template != "", c.Kind != contract.KindFixed},
		{"method", d.Method != "", isCustom},
		{"content_type", d.ContentType != "", isCustom},
		{"success_statuses", len(d.SuccessStatuses) > 0, isCustom},
		{"template_secrets", len(d.TemplateSecretValues) > 0, isCustom},
		{"recipient", d.Recipient != "", c.RequiresRecipient()},
		{"auth", d.AuthValues.Type != "", c.Kind != contract.KindChat},
		{"secret", d.Secret != "", c.IsSigned()},
	} {
		if field.isSet && !field.isUsed {
			errs = append(errs, models.InvalidField(field.name, "field_not_in_contract", "The contract %s does not use %s.", c.Name, field.name))
		}
	}
	return models.JoinErrors(errs...)
}

// checkRequestFields validates the fields that a preview needs.
func (d *draft) checkRequestFields() error {
	var errs []error
	if d.Method != "" && !slices.Contains(contract.ListMethods(), d.Method) {
		errs = append(errs, models.InvalidField("method", "invalid_method", "The method must be one of: %s.", strings.Join(contract.ListMethods(), ", ")))
	}
	if _, ok := contract.GetSyntax(d.ContentType); d.ContentType != "" && !ok || len(d.ContentType) > 200 || strings.ContainsFunc(d.ContentType, isNotPrintableASCII) {
		errs = append(errs, models.InvalidField("content_type", "invalid_content_type",
			"The content type must be application/json, a type that ends in +json, application/x-www-form-urlencoded or text/plain, in UTF-8."))
	}
	if slices.ContainsFunc(d.SuccessStatuses, func(status int) bool { return status < 200 || status > 599 }) {
		errs = append(errs, models.InvalidField("success_statuses", "invalid_success_status", "Each success status must be from 200 to 599."))
	}
	_, templateErr := d.protocol.Configure(d.GetContractSettings(d.TemplateSecrets))
	return models.JoinErrors(append(errs, toTemplateError(templateErr), models.CheckText("template", d.Template, len(d.Template)))...)
}

func isNotPrintableASCII(r rune) bool { return r < ' ' || r > '~' }

func checkTemplateSecrets(secrets map[string]string) error {
	if len(secrets) > maxTemplateSecrets {
		return models.InvalidField("template_secrets", "too_many_template_secrets", "A receiver has at most %d template secrets.", maxTemplateSecrets)
	}
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		switch value := secrets[name]; {
		case !templateSecretNamePattern.MatchString(name): // the message omits name, which may be a pasted credential
			return models.InvalidField("template_secrets", "invalid_template_secret_name", "A template secret's name is 1 to 64 letters, digits, \"_\" or \"-\".")
		case value == "" || value == models.Masked:
			return models.InvalidField("template_secrets", "template_secret_value_required", "The template secret %s needs a value.", name)
		}
		if err := models.CheckText("template_secrets", secrets[name], maxTemplateSecretLength); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) checkRecipient() error {
	switch {
	case !d.protocol.RequiresRecipient() || d.protocol.IsValidRecipient(d.Recipient):
		return nil
	case d.Recipient == "":
		return models.InvalidField("recipient", "recipient_required", "The recipient is missing: give the ID of the %s chat.", d.protocol.Title)
	}
	return models.InvalidField("recipient", "invalid_recipient", "The recipient must be a %s chat ID, such as %s.", d.protocol.Title, d.protocol.RecipientExample)
}

func (d *draft) checkAuthorizationHeader() error {
	switch _, value := findAuthorization(d.HeaderValues); {
	case d.protocol.Authorization == contract.AuthorizationForbidden && value != "":
		return models.InvalidField("headers", "authorization_header_forbidden", "%s rejects a request that has an Authorization header.", d.protocol.Title)
	case d.protocol.Authorization == contract.AuthorizationBearerRequired && !strings.HasPrefix(strings.ToLower(value), "bearer "):
		return models.InvalidField("headers", "bearer_token_required", "%s requires the channel access token, as the value of the header Authorization.", d.protocol.Title)
	}
	return nil
}

// listTemplateChanges is listChanges for the fields of applyTemplateInput.
func listTemplateChanges(a, b draft) []audit.AuditChange {
	joinNames := func(values map[string]string) string { return strings.Join(slices.Sorted(maps.Keys(values)), ", ") }
	formatStatuses := func(statuses []int) string { return strings.Trim(fmt.Sprint(statuses), "[]") }
	return audit.FilterChanged(
		audit.Compare("template", a.Template, b.Template),
		audit.Compare("method", a.Method, b.Method),
		audit.Compare("content_type", a.ContentType, b.ContentType),
		audit.Compare("success_statuses", formatStatuses(a.SuccessStatuses), formatStatuses(b.SuccessStatuses)),
		audit.CompareRedacted("template_secrets", joinNames(a.TemplateSecretValues), joinNames(b.TemplateSecretValues),
			!maps.Equal(a.TemplateSecretValues, b.TemplateSecretValues) || isReleased("template_secrets", a, b)),
		audit.Compare("recipient", a.Recipient, b.Recipient),
	)
}
