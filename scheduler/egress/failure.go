package egress

// Failure is the category of an attempt that received no HTTP response.
type Failure int

// The failure categories.
const (
	None          Failure = iota // a response arrived, with any status
	Blocked                      // the address guard rejected the destination; nothing was sent
	UnknownHost                  // DNS reports that the name does not exist
	Transport                    // any other network, TLS or protocol error, including a resolver outage
	Timeout                      // Request.Timeout expired
	LocalResource                // this host has no file descriptors, memory or ephemeral ports; the receiver is not at fault
)

// Code identifies the cause of a failure. Values are stable; the text of Result.Error is not.
type Code string

// The failure codes.
const (
	CodeInvalidURL         Code = "invalid_url"
	CodeDestinationBlocked Code = "destination_blocked"
	CodeCancelled          Code = "request_cancelled"
	CodeUnknownHost        Code = "unknown_host"
	CodeDNSFailure         Code = "dns_failure"
	CodeProxyFailure       Code = "proxy_failure"

	CodeConnectionTimeout Code = "connection_timeout"
	CodeResponseTimeout   Code = "response_timeout"
	CodeConnectionRefused Code = "connection_refused"
	CodeConnectionReset   Code = "connection_reset"
	CodeConnectionClosed  Code = "connection_closed"
	CodeHostUnreachable   Code = "host_unreachable"
	CodeStreamReset       Code = "stream_reset"
	CodeInvalidResponse   Code = "invalid_response"
	CodeHeadersTooLarge   Code = "response_headers_too_large"
	CodeNetworkError      Code = "network_error"

	CodeCertificateExpired   Code = "tls_certificate_expired"
	CodeCertificateMismatch  Code = "tls_certificate_name_mismatch"
	CodeCertificateUntrusted Code = "tls_certificate_untrusted"
	CodeTLSUnsupported       Code = "tls_unsupported"
	CodeTLSHandshakeFailed   Code = "tls_handshake_failed"

	CodeClientCertificateRejected Code = "tls_client_certificate_rejected"

	CodeFileDescriptorsExhausted Code = "file_descriptors_exhausted"
	CodeMemoryExhausted          Code = "memory_exhausted"
	CodePortsExhausted           Code = "ephemeral_ports_exhausted"
)

// NewFailedResult returns a Result without a response. It sanitises and truncates message.
func NewFailedResult(failure Failure, code Code, message string) Result {
	return Result{Failure: failure, Code: code, Error: sanitizeText(message, maxErrorBytes)}
}
