package models

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http2/hpack"
)

// The limits on the encoded headers of one response. Nearly every stored attempt has a 2xx status, and
// its headers may add at most 7% to the 1.8 KB that a delivery of 1 KB takes.
const (
	maxSuccessHeaderBytes = 120
	maxFailureHeaderBytes = 2048
	maxHeaderValueBytes   = 512
)

// headerDictionary has the names and values that are stored as a one-byte index. Only append to it, up to 64 entries.
var headerDictionary = []string{
	Masked, "Date", "Server", "Content-Type", "Content-Length", "Connection", "Keep-Alive", "Vary", "Via", "Etag",
	"Cache-Control", "Set-Cookie", "Location", "Retry-After", "Server-Timing", "X-Request-Id", "X-Runtime", "Cf-Ray",
	"Cf-Cache-Status", "X-Amzn-Requestid", "X-Amzn-Trace-Id", "X-Cloud-Trace-Context", "X-Powered-By", "Alt-Svc",
	"Strict-Transport-Security", "X-Content-Type-Options", "X-Frame-Options", "Access-Control-Allow-Origin",
	"0", "2", "*", "keep-alive", "timeout=5", "application/json", "application/json; charset=utf-8", "text/plain",
	"text/plain; charset=utf-8", "text/html", "text/html; charset=utf-8", "text/html; charset=UTF-8", "nginx", "Apache",
	"cloudflare", "Express", "DYNAMIC", "no-cache", "no-store", "no-cache, private", "nosniff", "SAMEORIGIN", "DENY",
	"Accept-Encoding", "Origin",
}

var (
	credentialNameParts = []string{"cookie", "authorization", "token", "secret", "key", "password", "signature", "session", "credential", "jwt", "auth-", "-auth"}
	diagnosticNameParts = []string{"timing", "time", "request", "trace", "correlation", "cf-ray", "retry", "limit"}
	basicHeaderNames    = []string{"Server", "Content-Type", "Content-Length", "Date", "Via", "Location"}
)

// containsAnyFold reports whether the header name contains one of parts, which are lower-case ASCII.
func containsAnyFold(name string, parts []string) bool {
	var buffer [64]byte
	folded := append(buffer[:0], name...)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] = c + 'a' - 'A'
		}
	}
	return slices.ContainsFunc(parts, func(part string) bool { return bytes.Contains(folded, []byte(part)) })
}

func isCredentialHeader(name string) bool {
	return !slices.Contains(basicHeaderNames, name) && name != "Www-Authenticate" && containsAnyFold(name, credentialNameParts)
}

// getHeaderRank is lowest for the headers that say why a response was slow, or find it in the receiver's log.
func getHeaderRank(name string) int {
	switch {
	case slices.Contains(basicHeaderNames, name):
		return 1
	case containsAnyFold(name, diagnosticNameParts):
		return 0
	}
	return 2
}

// EncodeResponseHeaders returns the stored form of header: the number of omitted fields as a varint, then each
// name and value. It keeps the fields that fit, by rank. A value whose name suggests a credential becomes Masked, and
// any other passes through mask.
func EncodeResponseHeaders(status int, header http.Header, mask func(string) string) []byte {
	if len(header) == 0 {
		return nil
	}
	maxBytes := maxFailureHeaderBytes
	if status/100 == 2 {
		maxBytes = maxSuccessHeaderBytes
	}
	type rankedName struct {
		rank int
		name string
	}
	names := make([]rankedName, 0, 32)
	for name := range header {
		names = append(names, rankedName{getHeaderRank(name), name})
	}
	slices.SortFunc(names, func(a, b rankedName) int { return cmp.Or(a.rank-b.rank, strings.Compare(a.name, b.name)) })

	fields, omittedCount := make([]byte, 0, maxSuccessHeaderBytes+binary.MaxVarintLen32), 0
	for _, ranked := range names {
		for _, value := range header[ranked.name] {
			extended := appendHeaderText(fields, ranked.name)
			if len(extended) < maxBytes {
				extended = appendHeaderText(extended, maskHeaderValue(ranked.name, value, mask))
				if len(extended) <= maxBytes {
					fields = extended
					continue
				}
			}
			omittedCount++
		}
	}
	var prefix [binary.MaxVarintLen32]byte
	return slices.Insert(fields, 0, binary.AppendUvarint(prefix[:0], uint64(omittedCount))...)
}

func maskHeaderValue(name, value string, mask func(string) string) string {
	switch {
	case isCredentialHeader(name):
		return Masked
	case len(value) > maxHeaderValueBytes:
		return mask(strings.ToValidUTF8(value[:maxHeaderValueBytes], "")) + "…"
	}
	return mask(value)
}

// appendHeaderText appends a varint. An odd one is an index in headerDictionary, and an even one is the length of
// the HPACK Huffman code that follows. Both are shifted left by one bit.
func appendHeaderText(encoded []byte, text string) []byte {
	if index := slices.Index(headerDictionary, text); index >= 0 {
		return binary.AppendUvarint(encoded, uint64(index)<<1|1)
	}
	return hpack.AppendHuffmanString(binary.AppendUvarint(encoded, hpack.HuffmanEncodeLength(text)<<1), text)
}

func readHeaderText(encoded []byte) (text string, rest []byte, ok bool) {
	prefix, length := binary.Uvarint(encoded)
	if length <= 0 {
		return "", nil, false
	}
	number, rest := prefix>>1, encoded[length:]
	switch {
	case prefix&1 == 1 && number < uint64(len(headerDictionary)):
		return headerDictionary[number], rest, true
	case prefix&1 == 1 || number > uint64(len(rest)):
		return "", nil, false
	}
	text, err := hpack.HuffmanDecodeToString(rest[:number])
	return strings.ToValidUTF8(text, "\uFFFD"), rest[number:], err == nil
}

// DecodeResponseHeaders converts the result of EncodeResponseHeaders to sorted "Name: value" lines.
func DecodeResponseHeaders(encoded []byte) (text string, omittedCount int) {
	count, length := binary.Uvarint(encoded)
	if length <= 0 {
		return "", 0
	}
	var lines []string
	for encoded = encoded[length:]; ; {
		name, rest, hasName := readHeaderText(encoded)
		value, rest, hasValue := readHeaderText(rest)
		if !hasName || !hasValue {
			slices.Sort(lines)
			return strings.Join(lines, ""), int(count)
		}
		lines, encoded = append(lines, name+": "+value+"\n"), rest
	}
}
