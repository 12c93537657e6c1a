package models

import "strings"

// Transport is how deliveries reach a receiver.
type Transport string

// The transports.
const (
	TransportPush Transport = "push" // Postern sends a request to the receiver's URL
	TransportPoll Transport = "poll" // the receiver fetches its deliveries, and has no URL
)

// DefaultDaysWithoutPoll is the default DisableAfterDays of a polling receiver, whose pending deliveries are never pruned.
const DefaultDaysWithoutPoll = 7

// IsPolling reports whether r fetches its deliveries.
func (r Receiver) IsPolling() bool { return r.Transport == TransportPoll }

// pollTokenSeparator occurs in neither a secret nor a poll token.
const pollTokenSeparator = "\x00"

// PackPollToken moves r.PollToken into one string with secret. An idempotency record keeps that string for
// minutes, and the rest of the response for a day.
func (r *Receiver) PackPollToken(secret string) string {
	if r.PollToken != "" {
		secret, r.PollToken = secret+pollTokenSeparator+r.PollToken, ""
	}
	return secret
}

// UnpackPollToken reverses PackPollToken.
func (r *Receiver) UnpackPollToken(packed string) (secret string) {
	secret, r.PollToken, _ = strings.Cut(packed, pollTokenSeparator)
	return secret
}

// PolledItem is the request that a push would have been.
type PolledItem struct {
	DeliveryID DeliveryID        `json:"delivery_id" jsonschema:"What to acknowledge. For a batch, it is the first member's, and stands for all."`
	Method     string            `json:"method"`
	Headers    map[string]string `json:"headers"`
	Body       string            `json:"body" jsonschema:"The signed text. Verify it before parsing it."`
}
