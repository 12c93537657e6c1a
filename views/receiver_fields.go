package views

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"postern/models"
	"postern/models/contract"
	"postern/models/message"
)

// receiverLabels maps the field names of models to their labels.
var receiverLabels = map[string]message.Text{
	"url":                    "URL",
	"description":            "Description",
	"external_id":            "External ID",
	"contract":               "Contract",
	"events":                 "Events",
	"secret":                 "Secret",
	"filter":                 "Filter",
	"headers":                "Extra headers",
	"ordered":                "Ordered",
	"timeout_seconds":        "Timeout (seconds)",
	"max_in_flight":          "Requests at once",
	"rate_per_second":        "Requests a second",
	"disable_after_days":     "Disable after (days)",
	"retry":                  "Retry policy",
	"retry.preset":           "Retry preset",
	"retry.attempts":         "Attempts",
	"retry.base_seconds":     "First wait (seconds)",
	"retry.cap_seconds":      "Longest wait (seconds)",
	"recipient":              "Recipient",
	"token":                  "Access token",
	"template":               "Template",
	"method":                 "Method",
	"content_type":           "Content type",
	"success_statuses":       "Success statuses",
	"template_secrets":       "Template secrets",
	"batch":                  "Batch",
	"batch.quiet_seconds":    "Quiet period (seconds)",
	"batch.max_wait_seconds": "Longest delay (seconds)",
	"batch.max_events":       "Most events",
	"auth":                   "Authentication",
	"auth.type":              "Authenticate with",
	"auth.username":          "User name",
	"auth.password":          "Password",
	"auth.token_url":         "Token URL",
	"auth.client_id":         "Client ID",
	"auth.client_secret":     "Client secret",
	"auth.scopes":            "Scopes",
	"auth.audience":          "Audience",
	"client_certificate":     "Client certificate",
}

var presetOptions = []optionText{
	{contract.PresetDefault, "The contract's default"},
	{contract.PresetAggressive, "Aggressive: soon and often"},
	{contract.PresetPatient, "Patient: over three days"},
}

var authOptions = []optionText{
	{models.AuthNone, "Nothing"},
	{models.AuthBasic, "A user name and password (basic)"},
	{models.AuthOAuth2, "OAuth2 client credentials"},
}

// buildReceiverValues returns the form values of r. Zero numbers are omitted, and so is a chat service's own rate.
func buildReceiverValues(ctx context.Context, r models.Receiver) url.Values {
	auth, batch := cmp.Or(r.Auth, &models.ReceiverAuth{}), cmp.Or(r.Batch, &models.Batch{})
	values := url.Values{
		"description": {r.Description}, "external_id": {r.ExternalID}, "filter": {r.Filter},
		"headers": {formatNamedValues(r.Headers)}, "retry.preset": {r.Retry.Preset},
		"recipient": {r.Recipient}, "template": {r.Template}, "method": {r.Method}, "content_type": {r.ContentType},
		"template_secrets": {formatNamedValues(r.TemplateSecrets)},
		"success_statuses": {strings.ReplaceAll(strings.Trim(fmt.Sprint(r.SuccessStatuses), "[]"), " ", ", ")},
		"auth.type":        {auth.Type}, "auth.username": {auth.Username}, "auth.password": {auth.Password},
		"auth.token_url": {auth.TokenURL}, "auth.client_id": {auth.ClientID}, "auth.client_secret": {auth.ClientSecret},
		"auth.scopes": {strings.Join(auth.Scopes, " ")}, "auth.audience": {auth.Audience},
		"client_certificate": {r.ClientCertificate}, "url": {getContract(r).DefaultURL},
	}
	if r.Version > 0 && !r.IsPolling() {
		values.Set("url", formatURL(ctx, r.URL))
	}
	if r.RatePerSecond == getContract(r).GetDefaultRate(r.Recipient) {
		r.RatePerSecond = 0
	}
	for name, number := range map[string]float64{
		"timeout_seconds": r.TimeoutSeconds, "max_in_flight": float64(r.MaxInFlight), "rate_per_second": r.RatePerSecond,
		"disable_after_days": float64(r.DisableAfterDays), "retry.attempts": float64(r.Retry.Attempts),
		"retry.base_seconds": r.Retry.BaseSeconds, "retry.cap_seconds": r.Retry.CapSeconds,
		"batch.quiet_seconds": batch.QuietSeconds, "batch.max_wait_seconds": batch.MaxWaitSeconds, "batch.max_events": float64(batch.MaxEvents),
	} {
		if number != 0 {
			values.Set(name, strconv.FormatFloat(number, 'f', -1, 64))
		}
	}
	return values
}

// buildForm returns the form's values, in which the token field takes the Authorization header.
func (d ReceiverFormData) buildForm(ctx context.Context) Form {
	values := buildReceiverValues(ctx, d.Receiver)
	if d.hasTokenField() {
		headers := maps.Clone(d.Receiver.Headers)
		for name, value := range headers {
			if strings.EqualFold(name, "Authorization") {
				values.Set("token", value)
				delete(headers, name)
			}
		}
		values.Set("headers", formatNamedValues(headers))
	}
	return Form{Values: values}
}

// formatNamedValues returns one "name: value" line for each entry.
func formatNamedValues(values map[string]string) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, name+": "+values[name])
	}
	return strings.Join(lines, "\n")
}

func listMethodOptions() (options []option) {
	for _, method := range contract.ListMethods() {
		options = append(options, option{method, method})
	}
	return options
}

// listContentTypeOptions includes current, which a preset or the API may have set to another type.
func listContentTypeOptions(current string) (options []option) {
	types := []string{contract.ContentTypeJSON, contract.ContentTypeForm, contract.ContentTypeText}
	if current != "" && !slices.Contains(types, current) {
		types = append(types, current)
	}
	for _, contentType := range types {
		options = append(options, option{contentType, contentType})
	}
	return options
}

func newReceiverField(name string, hint message.Text, placeholder string) field {
	return field{Name: name, Label: receiverLabels[name], Hint: hint, Attrs: templ.Attributes{"placeholder": placeholder}}
}

// newReceiverCodeField returns a monospace field with spellcheck and autocapitalisation disabled.
func newReceiverCodeField(name string, hint message.Text, placeholder string) field {
	f := newReceiverField(name, hint, placeholder)
	maps.Copy(f.Attrs, templ.Attributes{"class": "mono", "spellcheck": "false", "autocapitalize": "none"})
	return f
}

// newReceiverNumberField returns a text input, because a number input silently discards invalid text.
func newReceiverNumberField(name string, hint message.Text, placeholder string) field {
	f := newReceiverField(name, hint, placeholder)
	f.Attrs["inputmode"] = "decimal"
	return f
}

func newReceiverSelect(name string) field { return field{Name: name, Label: receiverLabels[name]} }

func (f field) withLabel(label message.Text) field {
	f.Label = label
	return f
}

func joinFieldLabels(ctx context.Context, fields []string) string {
	labels := make([]string, len(fields))
	for i, name := range fields {
		labels[i] = tr(ctx, receiverLabels[name])
	}
	return strings.Join(labels, ", ")
}
