// Package redact removes credentials from text that a receiver returned.
package redact

import (
	"cmp"
	"slices"
	"strings"
)

// Placeholder replaces each credential.
const Placeholder = "****"

const (
	// MinLength is the length in bytes of the shortest value that is redacted. Shorter ones occur in ordinary text.
	MinLength = 4
	// minPrefixLength is how much of a value must end a truncated text to be redacted.
	minPrefixLength = 6
)

// Redactor finds a fixed set of values, literal or escaped. The zero value redacts nothing.
type Redactor struct{ values, decodedValues []string }

// New returns a Redactor for those of values that have at least MinLength bytes.
func New(values ...string) Redactor {
	var r Redactor
	for _, value := range slices.Compact(slices.Sorted(slices.Values(values))) {
		if len(value) < MinLength {
			continue
		}
		r.values = append(r.values, value)
		if decoded := decodeText(value).text; len(decoded) >= MinLength {
			r.decodedValues = append(r.decodedValues, decoded)
		}
	}
	return r
}

// span is a half-open range of byte offsets.
type span struct{ start, end int }

// Redact replaces each occurrence of a value by Placeholder, including one that the end of text truncates.
func (r Redactor) Redact(text string) string {
	if len(text) < MinLength {
		return text
	}
	spans := findSpans(text, r.values)
	decoded := decodeText(text)
	for _, s := range findSpans(decoded.text, r.decodedValues) {
		spans = append(spans, span{decoded.getSourceOffset(s.start), decoded.getSourceOffset(s.end)})
	}
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var result strings.Builder
	offset := 0
	for i, s := range spans {
		if i == 0 || s.start > offset {
			result.WriteString(text[offset:s.start])
			result.WriteString(Placeholder)
		}
		offset = max(offset, s.end)
	}
	result.WriteString(text[offset:])
	return strings.ToValidUTF8(result.String(), "")
}

func findSpans(text string, values []string) (spans []span) {
	complete := trimIncompleteEscape(text)
	for _, value := range values {
		for offset := 0; ; {
			index := strings.Index(text[offset:], value)
			if index < 0 {
				break
			}
			start := offset + index
			if offset = start + 1; !isHostAt(text, start) {
				offset = start + len(value)
				spans = append(spans, span{start, offset})
			}
		}
		for length := min(len(value), len(complete)); length >= minPrefixLength; length-- {
			if start := len(complete) - length; complete[start:] == value[:length] && !isHostAt(text, start) {
				spans = append(spans, span{start, len(text)})
				break
			}
		}
	}
	return spans
}

// isHostAt reports whether offset is at the second slash of "://", where the path /hooks would match
// the host of https://hooks.example.
func isHostAt(text string, offset int) bool { return strings.HasSuffix(text[:offset+1], "://") }
