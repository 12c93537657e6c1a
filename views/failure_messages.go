package views

import "postern/models/message"

// Messages whose arguments need more than a translation.
const (
	cancelledFormat  message.Text = "Cancelled by %s."
	notPolledFormat  message.Text = "It has not polled since %s."
	longFailedFormat message.Text = "Every attempt since %s failed. %s"
)

// failureFormats maps each stored error code to the formats of its English text, the most specific first. A format
// must equal the text that the scheduler stores, with %s for each variable part.
var failureFormats = map[string][]message.Text{
	"http_status":                {"The receiver answered %s."},
	"redirect_not_followed":      {"The receiver answered %s. Its redirect to %s was not followed."},
	"retried_with_staged_secret": {"The receiver answered %s. The next attempt followed at once, signed with the staged secret."},

	"cancelled":                 {cancelledFormat},
	"erased":                    {"The event's data was erased."},
	"event_erased":              {"The event's data was erased, so it cannot be sent again."},
	"filter_error":              {"The receiver's filter could not be evaluated for this event, so it was not sent."},
	"not_acknowledged":          {"The receiver fetched it, but did not acknowledge it within %s."},
	"not_polled":                {notPolledFormat},
	"outcomes_lost":             {"The outcome of %s attempts was lost before it could be recorded."},
	"template_output_too_large": {"The template's output for this event is over the limit of %s bytes, so nothing was sent."},
	"receiver_deleted":          {"The receiver was deleted."},
	"receiver_disabled":         {"The receiver is disabled."},
	"receiver_url_changed":      {"The receiver's URL has changed since this delivery was made."},
	"filter_error_skipped":      {"The receiver's filter could not evaluate these events. They can only be resent one at a time."},
	"replay_incomplete":         {"%s of %s dead letters were cleared, marked or resent before this replay reached them."},

	"invalid_url": {"%s is not a valid international host name"},
	"destination_blocked": {
		"%s resolves to %s, an IPv4 address in IPv6 form. Write it as %s.",
		"%s resolves to %s, a loopback address.",
		"%s resolves to %s, a private address.",
		"%s resolves to %s, a link-local address.",
		"%s resolves to %s, a public address, which requires HTTPS. Use https://.",
		"%s resolves to %s, a reserved address.",
		"%s is an IPv4 address in IPv6 form. Write it as %s.",
		"%s is a loopback address.",
		"%s is a private address.",
		"%s is a link-local address.",
		"%s is a public address, which requires HTTPS. Use https://.",
		"%s is a reserved address.",
	},
	"request_cancelled": {"The request was cancelled before a response arrived"},
	"unknown_host":      {"No such host: %s"},
	"dns_failure":       {"The DNS resolver returned no usable response for %s", "its host name could not be resolved"},
	"proxy_failure":     {"it responded %s to CONNECT %s"},

	"connection_timeout":         {"Timed out: no connection within %s"},
	"response_timeout":           {"Timed out: no response within %s"},
	"connection_refused":         {"connection refused"},
	"connection_reset":           {"the connection was reset"},
	"connection_closed":          {"the connection was closed without a response"},
	"host_unreachable":           {"no route to the host"},
	"stream_reset":               {"the HTTP/2 stream was reset with %s"},
	"invalid_response":           {"the response is not valid HTTP", "the response has no valid HTTP status"},
	"response_headers_too_large": {"the response headers exceed 64 KiB"},
	"network_error":              {"%s is not a valid IP address"}, // any other cause is in the operating system's words

	"tls_certificate_expired":         {"the TLS certificate has expired or is not valid yet"},
	"tls_certificate_name_mismatch":   {"the TLS certificate is not valid for %s"},
	"tls_certificate_untrusted":       {"the TLS certificate is not signed by a trusted authority, or its chain is incomplete"},
	"tls_unsupported":                 {"the port does not use TLS"},
	"tls_client_certificate_rejected": {"The server did not accept the client certificate, or needs one: %s"},
	"tls_handshake_failed":            {handshakeFailedFormat},

	"oauth_endpoint_unreachable": {noTokenFormat},
	"oauth_request_rejected":     {"The token endpoint responded %s."},
	"oauth_invalid_response":     {"The response is not JSON with a valid access_token. Check the token URL.", "The token_type is %s, not Bearer."},

	"file_descriptors_exhausted": {"file descriptors (the process limit)", "file descriptors (the system limit)"},
	"memory_exhausted":           {"socket buffer space", "memory"},
	"ephemeral_ports_exhausted":  {"ephemeral ports"},
}

const (
	handshakeFailedFormat message.Text = "the TLS handshake failed: %s"
	noTokenFormat         message.Text = "No OAuth2 token from %s. %s"
)

// enclosingFailureFormats end in another failure's text, and can occur under any code.
var enclosingFailureFormats = []message.Text{
	"Could not connect: %s", "The request failed: %s", "The egress proxy failed: %s", "Blocked SSRF destination: %s",
	"Postern's host has run out of %s", handshakeFailedFormat, noTokenFormat, longFailedFormat,
}
