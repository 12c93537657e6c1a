package redact

import (
	"html"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

const (
	// maxEscapeDepth covers, for example, a percent-encoded path in a query parameter in an HTML attribute.
	maxEscapeDepth = 4
	// maxEscapeLength is that of a surrogate pair in JSON.
	maxEscapeLength = 12
	escapeStarts    = `%\&`
)

// decodedText is text without percent, JSON and HTML escapes, and with a space for each "+".
type decodedText struct {
	text string
	// sourceOffsets has the source offset of each byte, and then the source's length. It is nil if no offset changed.
	sourceOffsets []int
}

func (d decodedText) getSourceOffset(offset int) int {
	if d.sourceOffsets == nil {
		return offset
	}
	return d.sourceOffsets[offset]
}

func decodeText(text string) decodedText {
	decoded := decodedText{text: text}
	for range maxEscapeDepth {
		previousLength := len(decoded.text)
		if decoded = decoded.decodeOnce(); len(decoded.text) == previousLength {
			break
		}
	}
	decoded.text = strings.ReplaceAll(decoded.text, "+", " ")
	return decoded
}

func (d decodedText) decodeOnce() decodedText {
	if !strings.ContainsAny(d.text, escapeStarts) {
		return d
	}
	text, offsets := make([]byte, 0, len(d.text)), make([]int, 0, len(d.text)+1)
	for i := 0; i < len(d.text); {
		value, length := decodeEscape(d.text[i:min(i+maxEscapeLength, len(d.text))])
		text = append(text, value...)
		for range len(value) {
			offsets = append(offsets, d.getSourceOffset(i))
		}
		i += length
	}
	return decodedText{string(text), append(offsets, d.getSourceOffset(len(d.text)))}
}

// decodeEscape returns the value and the length of the escape that starts text, or else text's first byte.
func decodeEscape(text string) (value string, length int) {
	switch text[0] {
	case '%':
		if code, ok := parseHex(text, "%", 2); ok {
			return string([]byte{byte(code)}), 3
		}
	case '&':
		if end := strings.IndexByte(text, ';') + 1; end > 0 && !strings.ContainsAny(text[1:end], escapeStarts) {
			if value := html.UnescapeString(text[:end]); !strings.HasSuffix(value, ";") || value == ";" {
				return value, end
			}
		}
	case '\\':
		if code, ok := parseHex(text, `\u`, 4); ok {
			if low, ok := parseHex(text[6:], `\u`, 4); ok && utf16.IsSurrogate(code) {
				return string(utf16.DecodeRune(code, low)), 12
			}
			return string(code), 6
		}
		if len(text) > 1 && strings.Contains(`/\"'`, text[1:2]) {
			return text[1:2], 2
		}
	}
	return text[:1], 1
}

func parseHex(text, prefix string, digitCount int) (rune, bool) {
	digits, found := strings.CutPrefix(text, prefix)
	if !found || len(digits) < digitCount {
		return 0, false
	}
	code, err := strconv.ParseUint(digits[:digitCount], 16, 16)
	return rune(code), err == nil
}

var incompleteEscape = regexp.MustCompile(`(%[[:xdigit:]]?|\\(u[[:xdigit:]]{0,3})?|&#?[[:alnum:]]*)$`)

// trimIncompleteEscape removes the start of an escape that truncation left at the end of text.
func trimIncompleteEscape(text string) string {
	tail := text[max(0, len(text)-maxEscapeLength):]
	if !strings.ContainsAny(tail, escapeStarts) {
		return text
	}
	return text[:len(text)-len(incompleteEscape.FindString(tail))]
}
