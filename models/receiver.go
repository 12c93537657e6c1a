package models

import (
	"path"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"postern/models/contract"
	"postern/models/redact"
)

// Masked is the placeholder for a redacted value.
const Masked = redact.Placeholder

// ChooseCheckEvent returns an event name that r subscribes to, preferring a non-destructive one. It returns "" if r
// subscribes to every event.
func (r Receiver) ChooseCheckEvent() string {
	if len(r.Events) == 0 {
		return ""
	}
	candidates := []string{"content.updated", "progress"}
	if c, err := r.LookupContract(); err == nil {
		for _, builtIn := range c.Events {
			candidates = append(candidates, builtIn.Name)
		}
	}
	for _, name := range candidates {
		if r.SubscribesTo(name) {
			return name
		}
	}
	return strings.ReplaceAll(r.Events[0], "*", "check")
}

// SubscribesTo applies the rule of the SQL function matches_subscription. A test compares the two.
func (r Receiver) SubscribesTo(event string) bool {
	if len(r.Events) == 0 {
		return !IsSystemEvent(event)
	}
	return slices.ContainsFunc(r.Events, func(subscription string) bool {
		if IsSystemEvent(event) {
			return strings.EqualFold(subscription, event)
		}
		matches, _ := path.Match(strings.ToLower(subscription), strings.ToLower(event)) // a subscription's only special character is *
		return matches
	})
}

// Receiver is an HTTP endpoint that a site's events are sent to.
type Receiver struct {
	ID          ID          `json:"id"`
	SiteID      int64       `json:"-"`
	ExternalID  string      `json:"external_id"`
	Version     int         `json:"version"`
	URL         ReceiverURL `json:"url" gorm:"column:url_id"`
	Contract    string      `json:"contract"`
	Description string      `json:"description"`
	Events      []string    `json:"events" gorm:"serializer:json"`
	Filter      string      `json:"filter"`
	// FilterProblem is the error code of a stored filter that is no longer allowed. Every delivery then fails with CauseFilterError.
	FilterProblem string `json:"filter_problem,omitempty" gorm:"->"`
	Enabled       bool   `json:"enabled"`
	// DisabledReason is set when Postern, not a person, disabled the receiver.
	DisabledReason   string    `json:"disabled_reason"`
	Paused           bool      `json:"paused"`
	Ordered          bool      `json:"ordered"`
	RatePerSecond    float64   `json:"rate_per_second"`
	DisableAfterDays int       `json:"disable_after_days"`
	TimeoutSeconds   float64   `json:"timeout_seconds"`
	MaxInFlight      int       `json:"max_in_flight"`
	Retry            Retry     `json:"retry" gorm:"embedded;embeddedPrefix:retry_"`
	Transport        Transport `json:"transport"`
	// Batch is nil if each request carries one event.
	Batch *Batch `json:"batch" gorm:"serializer:json"`
	// PollToken is set only in the result of the call that generates it.
	PollToken     string `json:"poll_token,omitempty" gorm:"-" jsonschema:"Shown only when a polling receiver is added, or its token is replaced."`
	PollTokenHash []byte `json:"-"`
	// Auth has Masked for its credentials. It is nil if there is none.
	Auth *ReceiverAuth `json:"auth" gorm:"serializer:json"`
	ClientCertificateInfo
	// Template is the body under custom, and the message under a chat contract. Empty selects the default.
	Template string `json:"template,omitempty"`
	// TemplateVersion identifies the settings that shape a request. It is 0 under a contract without a template.
	TemplateVersion int    `json:"-"`
	Method          string `json:"method,omitempty"`
	ContentType     string `json:"content_type,omitempty"`
	// SuccessStatuses replaces 2xx, unless it is empty.
	SuccessStatuses []int `json:"success_statuses,omitempty" gorm:"serializer:json"`
	// WithheldCredentials has the API names of fields.
	WithheldCredentials []string `json:"withheld_credentials,omitempty" gorm:"serializer:json" jsonschema:"The fields that were saved before the poll token was replaced. Polls get 409 until each is entered again or removed."`
	// TemplateSecrets has Masked for each value.
	TemplateSecrets map[string]string `json:"template_secrets,omitempty" gorm:"serializer:json"`
	Recipient       string            `json:"recipient,omitempty"`
	// Headers are the extra headers, each with Masked for its value.
	Headers              map[string]string `json:"headers" gorm:"serializer:json"`
	EncryptedCredentials []byte            `json:"-"`
	// SecretStaged says that a new secret waits to be activated.
	SecretStaged bool `json:"secret_staged"`
	// SecretVersion identifies the newest secret, staged or active. Each rotation increments it.
	SecretVersion int `json:"secret_version"`
	// SecretStagedBy lists who has staged a secret since none was staged. The last one staged the current one.
	SecretStagedBy []Actor `json:"-" gorm:"serializer:json"`
	// StagedSecretAcceptedAt is when the receiver first acknowledged a request signed with the staged secret.
	StagedSecretAcceptedAt *time.Time `json:"staged_secret_accepted_at"`
	// SettingsVersion is the Version of the last edit of a field other than Enabled and Paused, or 0 if there was none.
	SettingsVersion   int        `json:"-"`
	SettingsUpdatedBy Actor      `json:"-"`
	SettingsUpdatedAt *time.Time `json:"-"`
	// OverlapUntil is when the secret before the last rotation stops signing.
	OverlapUntil *time.Time     `json:"overlap_until"`
	UpdatedBy    Actor          `json:"updated_by"`
	CreatedAt    time.Time      `json:"created_at"`
	UpdatedAt    time.Time      `json:"updated_at"`
	DeletedAt    gorm.DeletedAt `json:"-"`
}

// Retry is a preset, and the parts of it that are overridden.
type Retry struct {
	Preset      string  `json:"preset"`
	Attempts    int     `json:"attempts,omitempty"`
	BaseSeconds float64 `json:"base_seconds,omitempty"`
	CapSeconds  float64 `json:"cap_seconds,omitempty"`
}

// Policy returns the retry policy of r under the contract c.
func (r Retry) Policy(c *contract.Contract) contract.Policy {
	return c.Policy(r.Preset, contract.Override{Attempts: r.Attempts, Base: SecondsToDuration(r.BaseSeconds), Cap: SecondsToDuration(r.CapSeconds)})
}

// LookupContract returns the receiver's contract. It fails if this version does not know r.Contract.
func (r Receiver) LookupContract() (*contract.Contract, error) {
	c, found := contract.Lookup(r.Contract)
	if !found {
		return nil, NewError(Conflict, "unsupported_contract", "The receiver's contract %q is unknown to this version of Postern.", r.Contract)
	}
	return c, nil
}

// CheckDeliverable returns a Conflict error if a delivery recorded for recordedURL may not be sent to r.
func (r Receiver) CheckDeliverable(recordedURL ReceiverURL) error {
	switch {
	case r.DeletedAt.Valid:
		return NewError(Conflict, "receiver_deleted", "The receiver was deleted.")
	case !r.Enabled:
		return NewError(Conflict, "receiver_disabled", "The receiver is disabled.")
	case r.URL.ID != recordedURL.ID:
		return NewError(Conflict, "receiver_url_changed", "The receiver's URL has changed since this delivery was made.")
	}
	return nil
}

// GetSettingsUpdate returns who made SettingsVersion and when or, if that is 0, the latest version.
func (r Receiver) GetSettingsUpdate() (Actor, time.Time) {
	if r.SettingsUpdatedAt == nil {
		return r.UpdatedBy, r.UpdatedAt
	}
	return r.SettingsUpdatedBy, *r.SettingsUpdatedAt
}

// IsOverlapping reports whether the secret before the last rotation still signs.
func (r Receiver) IsOverlapping() bool {
	return r.OverlapUntil != nil && GetDatabaseTime().Before(*r.OverlapUntil)
}
