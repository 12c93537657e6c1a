package models

import (
	"encoding/binary"
	"time"
)

// Phase is a step of a request. The values are stored as indexes, so their order is fixed.
type Phase int

// The phases of a request, in order.
const (
	PhaseDNS Phase = iota
	PhaseConnect
	PhaseTLS
	// PhaseFirstByte lasts from having a connection until the first byte of the response.
	PhaseFirstByte
	PhaseCount
)

// PhaseDurations has the duration of each Phase. It is 0 for one that did not occur, as on a reused connection.
type PhaseDurations [PhaseCount]time.Duration

// Encode returns each duration as a varint of microseconds, rounded up: 5 bytes on a reused connection.
func (d PhaseDurations) Encode() []byte {
	encoded := make([]byte, 0, 16)
	for _, duration := range d {
		encoded = binary.AppendUvarint(encoded, uint64((duration+time.Microsecond-1)/time.Microsecond))
	}
	return encoded
}

// Timings are the durations of the consecutive phases of an attempt. A phase that did not occur is null, and
// one that failed lasted until the failure.
type Timings struct {
	// QueueMS is how long the delivery had been due when the attempt began.
	QueueMS     *float64 `json:"queue_ms"`
	DNSMS       *float64 `json:"dns_ms"`
	ConnectMS   *float64 `json:"connect_ms"`
	TLSMS       *float64 `json:"tls_ms"`
	FirstByteMS *float64 `json:"first_byte_ms"`
}

// DecodeTimings reads the result of PhaseDurations.Encode. It leaves QueueMS nil.
func DecodeTimings(encoded []byte) (t Timings) {
	for _, field := range [PhaseCount]**float64{&t.DNSMS, &t.ConnectMS, &t.TLSMS, &t.FirstByteMS} {
		microseconds, length := binary.Uvarint(encoded)
		if length <= 0 {
			break
		}
		if encoded = encoded[length:]; microseconds > 0 {
			*field = new(float64(microseconds) / 1000)
		}
	}
	return t
}
