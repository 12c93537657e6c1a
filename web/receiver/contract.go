package receiver

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/http"
	"strings"
	"time"
)

// Contract names a wire format.
type Contract string

// The contracts that Postern supports.
const (
	Deewan   Contract = "deewan"
	NextPDF  Contract = "nextpdf"
	Standard Contract = "standard"
	// Custom is signed like Standard, but its body is the receiver's own template. The Event has
	// only ID, Site and, as Data, the whole body, which need not be JSON.
	Custom Contract = "custom"
)

const (
	// headerWindow applies to a timestamp header, which the sender renews.
	headerWindow = 5 * time.Minute
	// bodyWindow applies to the event's own time, which no retry or resend renews.
	bodyWindow = 30 * 24 * time.Hour
)

// format holds everything that differs between contracts.
type format struct {
	signatureHeader string
	timestampHeader string // empty if the contract has none
	idHeader        string // empty unless the signature covers it
	hasSiteField    bool
	hasOpaqueBody   bool
	window          time.Duration
	parseKey        func(secret string) ([]byte, error)
	encode          func(mac []byte) string
	parse           func(body []byte) (Event, error)
}

var formats = map[Contract]format{
	Deewan: {
		signatureHeader: "X-Deewan-Signature",
		hasSiteField:    true,
		window:          bodyWindow,
		parseKey:        parsePlainKey,
		encode:          encodeHexSignature,
		parse:           parseDeewan,
	},
	NextPDF: {
		signatureHeader: "X-NextPDF-Signature",
		timestampHeader: "X-NextPDF-Timestamp",
		hasSiteField:    true,
		window:          headerWindow,
		parseKey:        parsePlainKey,
		encode:          encodeHexSignature,
		parse:           parseNextPDF,
	},
	Standard: {
		signatureHeader: "webhook-signature",
		timestampHeader: "webhook-timestamp",
		idHeader:        "webhook-id",
		window:          headerWindow,
		parseKey:        parseStandardKey,
		encode:          encodeStandardSignature,
		parse:           parseStandard,
	},
	Custom: {
		signatureHeader: "webhook-signature",
		timestampHeader: "webhook-timestamp",
		idHeader:        "webhook-id",
		hasOpaqueBody:   true,
		window:          headerWindow,
		parseKey:        parseStandardKey,
		encode:          encodeStandardSignature,
		parse:           func(body []byte) (Event, error) { return Event{Data: body}, nil },
	},
}

// Detect returns the contract whose signature header is in header. It is for tools
// that accept any; a production receiver should configure one. Custom is detected as Standard.
func Detect(header http.Header) (Contract, bool) {
	for _, contract := range []Contract{Deewan, NextPDF, Standard} {
		if header.Get(formats[contract].signatureHeader) != "" {
			return contract, true
		}
	}
	return "", false
}

// buildSignedPrefix returns the signed text that precedes the body.
func (f format) buildSignedPrefix(header http.Header) string {
	prefix := ""
	for _, name := range []string{f.idHeader, f.timestampHeader} {
		if name != "" {
			prefix += header.Get(name) + "."
		}
	}
	return prefix
}

func parsePlainKey(secret string) ([]byte, error) { return []byte(secret), nil }

func parseStandardKey(secret string) ([]byte, error) {
	encoded := strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "=")
	key, err := base64.RawStdEncoding.DecodeString(encoded)
	if err != nil || len(key) < 24 || len(key) > 64 {
		return nil, errors.New("a standard secret is whsec_ followed by 24 to 64 bytes in base64")
	}
	return key, nil
}

func encodeHexSignature(mac []byte) string { return "sha256=" + hex.EncodeToString(mac) }

func encodeStandardSignature(mac []byte) string {
	return "v1," + base64.StdEncoding.EncodeToString(mac)
}
