package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/http2"
)

// classifyError converts an error from net/http into a failed Result.
func (a *attempt) classifyError(err error, timeout time.Duration) Result {
	if blocked, ok := errors.AsType[blockedError](err); ok {
		return NewFailedResult(Blocked, CodeDestinationBlocked, blocked.Error())
	}
	if code, resource := findExhaustedResource(err); code != "" {
		return NewFailedResult(LocalResource, code, "Postern's host has run out of "+resource)
	}
	lookup, isLookup := errors.AsType[lookupError](err)
	// Compare with the clock, not a.Err: the dial's timer can fire just before the attempt's.
	deadline, _ := a.Deadline()
	timedOut := !time.Now().Before(deadline)
	switch {
	case isLookup && lookup.notFound:
		return NewFailedResult(UnknownHost, CodeUnknownHost, lookup.Error())
	case errors.Is(a.Err(), context.Canceled):
		return NewFailedResult(Transport, CodeCancelled, "The request was cancelled before a response arrived")
	case timedOut && a.connected.Load():
		return NewFailedResult(Timeout, CodeResponseTimeout, "Timed out: no response within "+timeout.String())
	case timedOut:
		return NewFailedResult(Timeout, CodeConnectionTimeout, "Timed out: no connection within "+timeout.String())
	case isLookup:
		return NewFailedResult(Transport, CodeDNSFailure, lookup.Error())
	case hasType[proxyError](err):
		return NewFailedResult(Transport, CodeProxyFailure, err.Error())
	}
	if alert := findCertificateAlert(err); alert != "" {
		return NewFailedResult(Transport, CodeClientCertificateRejected, "The server did not accept the client certificate, or needs one: "+alert)
	}
	code, description := describeError(err)
	if a.connected.Load() {
		return NewFailedResult(Transport, code, "The request failed: "+description)
	}
	return NewFailedResult(Transport, code, "Could not connect: "+description)
}

// describeError returns the code and the description of a network error. The
// description omits local addresses, because tenants can read it.
func describeError(err error) (Code, string) {
	if handshake, ok := errors.AsType[handshakeError](err); ok {
		return describeHandshakeError(handshake.cause)
	}
	if reset, ok := errors.AsType[http2.StreamError](err); ok {
		return CodeStreamReset, "the HTTP/2 stream was reset with " + reset.Code.String()
	}
	switch text := err.Error(); {
	case errors.Is(err, syscall.ECONNREFUSED):
		return CodeConnectionRefused, "connection refused"
	case isConnectionReset(err):
		return CodeConnectionReset, "the connection was reset"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return CodeConnectionClosed, "the connection was closed without a response"
	case errors.Is(err, syscall.EHOSTUNREACH), isFamilyUnavailable(err):
		return CodeHostUnreachable, "no route to the host"
	case hasType[*net.DNSError](err):
		return CodeDNSFailure, "its host name could not be resolved"
	// net/http has no error types for the next two cases. Its text quotes the bytes
	// read, which from an echo service are the request's own query and headers.
	case strings.Contains(text, "headers exceeded"), strings.Contains(text, "header list larger"):
		return CodeHeadersTooLarge, "the response headers exceed 64 KiB"
	case strings.Contains(text, "malformed"):
		return CodeInvalidResponse, "the response is not valid HTTP"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return CodeNetworkError, op.Err.Error()
	}
	return CodeNetworkError, err.Error()
}

func describeHandshakeError(cause error) (Code, string) {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](cause); ok && invalid.Reason == x509.Expired {
		return CodeCertificateExpired, "the TLS certificate has expired or is not valid yet"
	}
	if mismatch, ok := errors.AsType[x509.HostnameError](cause); ok {
		return CodeCertificateMismatch, "the TLS certificate is not valid for " + mismatch.Host
	}
	switch {
	case hasType[x509.UnknownAuthorityError](cause):
		return CodeCertificateUntrusted, "the TLS certificate is not signed by a trusted authority, or its chain is incomplete"
	case hasType[tls.RecordHeaderError](cause):
		return CodeTLSUnsupported, "the port does not use TLS"
	}
	_, description := describeError(cause)
	return CodeTLSHandshakeFailed, "the TLS handshake failed: " + description
}

// findCertificateAlert returns the name of a TLS alert from the server about the client's certificate, or "". Under
// TLS 1.3 it arrives after the handshake. crypto/tls exposes a received alert only as text.
func findCertificateAlert(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" && strings.Contains(op.Err.Error(), "certificate") {
		return strings.TrimPrefix(op.Err.Error(), "tls: ")
	}
	return ""
}

// hasType reports whether err's chain contains an error of type E.
func hasType[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
