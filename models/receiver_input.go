package models

import (
	"slices"
	"strings"

	"postern/models/contract"
)

// DefaultMaxInFlight is the default limit on one replica's concurrent requests to a receiver.
const DefaultMaxInFlight = 64

// ReceiverInput holds the writable fields of a receiver. A nil field is unchanged, and a zero number selects the
// default. The tag credential marks what postern export omits, and postern apply reads from the environment.
type ReceiverInput struct {
	ExternalID       *string         `json:"external_id,omitempty"`
	URL              *string         `json:"url,omitempty" credential:"true"`
	Contract         *string         `json:"contract,omitempty"`
	Description      *string         `json:"description,omitempty"`
	Events           *[]string       `json:"events,omitempty"`
	Filter           *string         `json:"filter,omitempty"`
	Secret           *string         `json:"secret,omitempty" credential:"true"` // empty keeps the present one, or generates the first
	Enabled          *bool           `json:"enabled,omitempty"`
	Paused           *bool           `json:"paused,omitempty"`
	Ordered          *bool           `json:"ordered,omitempty"`
	RatePerSecond    *float64        `json:"rate_per_second,omitempty"`
	DisableAfterDays *int            `json:"disable_after_days,omitempty"`
	TimeoutSeconds   *float64        `json:"timeout_seconds,omitempty"`
	MaxInFlight      *int            `json:"max_in_flight,omitempty"`
	Retry            *RetryInput     `json:"retry,omitempty"`
	Transport        *Transport      `json:"transport,omitempty"`
	Batch            Nullable[Batch] `json:"batch,omitzero"`
	// Auth replaces the authentication. Null, or the type none, removes it.
	Auth Nullable[ReceiverAuth] `json:"auth,omitzero"`
	// ClientCertificate is a chain and its key in PEM format. Masked keeps the stored one, and "" removes it.
	ClientCertificate *string `json:"client_certificate,omitempty" credential:"true"`
	Template          *string `json:"template,omitempty"`
	Method            *string `json:"method,omitempty"`
	ContentType       *string `json:"content_type,omitempty"`
	SuccessStatuses   *[]int  `json:"success_statuses,omitempty"`
	// TemplateSecrets replaces all values for {{secrets.NAME}}. One whose value is Masked keeps the value it has.
	TemplateSecrets *map[string]string `json:"template_secrets,omitempty" credential:"true"`
	Recipient       *string            `json:"recipient,omitempty"`
	// Headers replaces all extra headers. One whose value is Masked keeps the value it has.
	Headers *map[string]string `json:"headers,omitempty" credential:"true"`
}

// RetryInput changes a retry policy. Choosing a preset drops the overrides that are not given with it.
type RetryInput struct {
	Preset      *string  `json:"preset,omitempty"`
	Attempts    *int     `json:"attempts,omitempty"`
	BaseSeconds *float64 `json:"base_seconds,omitempty"`
	CapSeconds  *float64 `json:"cap_seconds,omitempty"`
}

// SetIfGiven copies *given to *field unless given is nil.
func SetIfGiven[T any](field, given *T) {
	if given != nil {
		*field = *given
	}
}

// Check returns an error for every invalid retry setting.
func (r Retry) Check() error {
	const week = 7 * 24 * 3600
	var presetErr, capErr error
	if !slices.Contains(contract.Presets(), r.Preset) {
		presetErr = InvalidField("retry.preset", "invalid_retry_preset", "The retry preset must be one of: %s.", strings.Join(contract.Presets(), ", "))
	}
	if r.CapSeconds > 0 && r.CapSeconds < r.BaseSeconds {
		capErr = InvalidField("retry.cap_seconds", "retry_cap_below_base", "%s must not be below %s.", FieldName("retry.cap_seconds"), FieldName("retry.base_seconds"))
	}
	return JoinErrors(
		presetErr,
		capErr,
		CheckRange("retry.attempts", r.Attempts, 1, 100),
		CheckRange("retry.base_seconds", r.BaseSeconds, 0.001, week),
		CheckRange("retry.cap_seconds", r.CapSeconds, 0.001, week),
	)
}

// CheckRange returns an error unless value is in [minimum, maximum] or is zero, which means unset.
func CheckRange[T int | float64](field string, value, minimum, maximum T) error {
	if value == 0 || value >= minimum && value <= maximum {
		return nil
	}
	return InvalidField(field, "out_of_range", "%s must be from %v to %v.", field, minimum, maximum)
}
