package web

import (
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"postern/models"
)

// minPastedSecretLength applies to the form only. The API accepts any secret that an existing receiver has.
const minPastedSecretLength = 8

// receiverForm reads the receiver form, and collects the fields that it could not parse.
type receiverForm struct {
	url.Values
	err error
}

// parseInput leaves out each field that the form did not show. It also omits Enabled and Paused, which have their
// own routes, so that saving a stale form cannot enable a receiver that Postern has since disabled.
func (f *receiverForm) parseInput() (models.ReceiverInput, error) {
	retry := f.parseRetry()
	input := models.ReceiverInput{
		URL:               f.getOptional("url"),
		Description:       f.getOptional("description"),
		Contract:          f.getOptional("contract"),
		Secret:            f.parseSecret(),
		Events:            new(f.splitList("events")),
		Filter:            f.getOptional("filter"),
		Headers:           f.parseHeaders(),
		Ordered:           new(f.Has("ordered")),
		TimeoutSeconds:    new(f.parseFloat("timeout_seconds")),
		RatePerSecond:     new(f.parseFloat("rate_per_second")),
		MaxInFlight:       new(f.parseInt("max_in_flight")),
		DisableAfterDays:  new(f.parseInt("disable_after_days")),
		Retry:             &models.RetryInput{Preset: &retry.Preset, Attempts: &retry.Attempts, BaseSeconds: &retry.BaseSeconds, CapSeconds: &retry.CapSeconds},
		Template:          f.getOptional("template"),
		Method:            f.getOptional("method"),
		ContentType:       f.getOptional("content_type"),
		SuccessStatuses:   f.parseSuccessStatuses(),
		Batch:             f.parseBatch(),
		Auth:              f.parseAuth(),
		ClientCertificate: f.getOptional("client_certificate"),
	}
	if f.Has("recipient") {
		input.Recipient = new(models.NormalizeDigits(f.Get("recipient")))
	}
	if f.Has("template_secrets") {
		input.TemplateSecrets = new(f.parseNamedValues("template_secrets"))
	}
	return input, f.err
}

func (f *receiverForm) getOptional(field string) *string {
	if !f.Has(field) {
		return nil
	}
	return new(f.Get(field))
}

func (f *receiverForm) parseSecret() *string {
	if length := utf8.RuneCountInString(models.TrimInvisible(f.Get("secret"))); length > 0 && length < minPastedSecretLength {
		f.addError(models.InvalidField("secret", "secret_guessable", "A secret needs at least %d characters: a shorter one can be guessed.", minPastedSecretLength))
	}
	return f.getOptional("secret")
}

func (f *receiverForm) parseRetry() models.Retry {
	return models.Retry{
		Preset:      f.Get("retry.preset"),
		Attempts:    f.parseInt("retry.attempts"),
		BaseSeconds: f.parseFloat("retry.base_seconds"),
		CapSeconds:  f.parseFloat("retry.cap_seconds"),
	}
}

// parseBatch removes the batch if all its fields are empty.
func (f *receiverForm) parseBatch() models.Nullable[models.Batch] {
	batch := models.Batch{
		QuietSeconds:   f.parseFloat("batch.quiet_seconds"),
		MaxWaitSeconds: f.parseFloat("batch.max_wait_seconds"),
		MaxEvents:      f.parseInt("batch.max_events"),
	}
	if batch == (models.Batch{}) {
		return models.Nullable[models.Batch]{IsGiven: f.Has("batch.quiet_seconds")}
	}
	if batch.QuietSeconds == 0 && batch.MaxWaitSeconds == 0 {
		f.addError(models.InvalidField("batch.quiet_seconds", "batch_times_empty", "Give one of the two times, or leave all three fields empty."))
	}
	return models.NewNullable(&batch)
}

// parseAuth reads only the fields of the selected type, because the others are hidden but still submitted.
func (f *receiverForm) parseAuth() models.Nullable[models.ReceiverAuth] {
	auth := models.ReceiverAuth{Type: f.Get("auth.type")}
	switch auth.Type {
	case models.AuthBasic:
		auth.Username, auth.Password = f.Get("auth.username"), f.Get("auth.password")
	case models.AuthOAuth2:
		auth.TokenURL, auth.ClientID, auth.ClientSecret = f.Get("auth.token_url"), f.Get("auth.client_id"), f.Get("auth.client_secret")
		auth.Scopes, auth.Audience = f.Values["auth.scopes"], f.Get("auth.audience")
	}
	return models.Nullable[models.ReceiverAuth]{IsGiven: f.Has("auth.type"), Value: &auth}
}

func (f *receiverForm) parseSuccessStatuses() *[]int {
	if !f.Has("success_statuses") {
		return nil
	}
	var statuses []int
	for _, text := range f.splitList("success_statuses") {
		status, err := strconv.Atoi(models.NormalizeDigits(text))
		if err != nil {
			f.addError(models.InvalidField("success_statuses", "invalid_status_list", "Write each status in digits, such as 200, 302."))
		}
		statuses = append(statuses, status)
	}
	return &statuses
}

// splitList returns the items of all values of field, so checked event names are merged with typed ones.
func (f *receiverForm) splitList(field string) []string {
	return strings.FieldsFunc(strings.Join(f.Values[field], ","), func(r rune) bool {
		return r == ',' || r == ';' || unicode.IsSpace(r)
	})
}

// parseHeaders adds the token field, if there is one, as the Authorization header.
func (f *receiverForm) parseHeaders() *map[string]string {
	if !f.Has("headers") && !f.Has("token") {
		return nil
	}
	headers := f.parseNamedValues("headers")
	switch token := models.TrimInvisible(f.Get("token")); {
	case token == models.Masked || strings.Contains(token, " "):
		headers["Authorization"] = token
	case token != "":
		headers["Authorization"] = "Bearer " + token
	case f.Has("token"):
		f.addError(models.InvalidField("token", "token_required", "The access token is missing."))
	}
	return &headers
}

// parseNamedValues reports errors by line number only, because a line may contain a credential.
func (f *receiverForm) parseNamedValues(field string) map[string]string {
	values := map[string]string{}
	for i, line := range strings.Split(f.Get(field), "\n") {
		name, value, hasColon := strings.Cut(line, ":")
		name = strings.TrimSpace(name)
		_, repeated := values[name]
		switch {
		case name == "" && !hasColon:
		case !hasColon:
			f.addError(models.InvalidField(field, "line_colon_missing", "Line %d has no colon. Write each line as Name: value.", i+1))
		case repeated:
			f.addError(models.InvalidField(field, "line_name_repeated", "Line %d repeats the name of an earlier line.", i+1))
		default:
			values[name] = value
		}
	}
	return values
}

func (f *receiverForm) parseInt(field string) int {
	return f.parseNumber(field, strconv.Atoi, models.InvalidField(field, "invalid_integer", "Write a whole number in digits, such as 10."))
}

func (f *receiverForm) parseFloat(field string) float64 {
	parse := func(text string) (float64, error) { return strconv.ParseFloat(text, 64) }
	return f.parseNumber(field, parse, models.InvalidField(field, "invalid_number", "Write a number in digits, with no unit or comma, such as 10 or 0.5."))
}

// parseNumber returns 0, which selects the default, for an empty field. It therefore rejects a literal 0.
func (f *receiverForm) parseNumber[T int | float64](field string, parse func(string) (T, error), syntaxErr error) T {
	text := models.NormalizeDigits(models.TrimInvisible(f.Get(field)))
	number, err := parse(text)
	switch {
	case text == "":
	case err != nil:
		f.addError(syntaxErr)
	case number == 0 && field == "retry.attempts":
		f.addError(models.InvalidField(field, "zero_attempts", "A delivery needs at least one attempt. For no retries, write 1."))
	case number == 0:
		f.addError(models.InvalidField(field, "zero_not_allowed", "%s cannot be 0. Leave it empty for the default.", field))
	}
	return number
}

func (f *receiverForm) addError(err error) { f.err = models.JoinErrors(f.err, err) }
