package models

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// TraceContext is an event's W3C trace context as stored: the trace id (16 bytes), the parent span id (8) and the
// flags (1). One more byte follows if the event came without a traceparent, and Postern started the trace. Nil is no trace.
type TraceContext []byte

const (
	spanIDOffset     = 16
	flagsOffset      = 24
	traceContextSize = 25
	sampledFlag      = 1
)

// TraceparentHeader is in canonical form, so that looking it up does not allocate.
const TraceparentHeader = "Traceparent"

var traceparentPattern = regexp.MustCompile(`^([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})(-|$)`)

// ParseTraceparent returns nil if traceparent is invalid. It applies the rules of the SQL function parse_traceparent.
func ParseTraceparent(traceparent string) TraceContext {
	if traceparent == "" {
		return nil
	}
	match := traceparentPattern.FindStringSubmatch(strings.Trim(traceparent, Whitespace))
	if match == nil {
		return nil
	}
	version, traceID, spanID, flags, hasMoreFields := match[1], match[2], match[3], match[4], match[5] != ""
	if version == "ff" || version == "00" && hasMoreFields || strings.Trim(traceID, "0") == "" || strings.Trim(spanID, "0") == "" {
		return nil
	}
	decoded, _ := hex.DecodeString(traceID + spanID + flags) // traceparentPattern admits only hexadecimal digits
	return decoded
}

// NewChild returns the context of a span whose parent is c. If c is nil, that span starts a trace.
func (c TraceContext) NewChild(traceID [16]byte, spanID [8]byte, flags byte) TraceContext {
	child := slices.Concat(traceID[:], spanID[:], []byte{flags})
	if !c.IsPropagated() {
		child = append(child, 0)
	}
	return child
}

// IsPropagated reports whether the trace came from the application. Only then do requests carry a traceparent.
func (c TraceContext) IsPropagated() bool { return len(c) == traceContextSize }

// GetFields returns the fields of c, which must not be nil.
func (c TraceContext) GetFields() (traceID [16]byte, spanID [8]byte, flags byte) {
	return [16]byte(c), [8]byte(c[spanIDOffset:]), c[flagsOffset]
}

// FormatTraceparent returns the header's value for c, which must not be nil.
func (c TraceContext) FormatTraceparent() string {
	traceID, spanID, flags := c.GetFields()
	return fmt.Sprintf("00-%x-%x-%02x", traceID, spanID, flags)
}

// FormatTraceID returns "" if c is nil, or if Postern started the trace and did not sample it.
func (c TraceContext) FormatTraceID() string {
	if c == nil || !c.IsPropagated() && c[flagsOffset]&sampledFlag == 0 {
		return ""
	}
	return hex.EncodeToString(c[:spanIDOffset])
}
