package template

import (
	"bytes"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"strings"
	"unicode/utf8"
)

// assignJSONEncodings validates the source with a constant in place of each placeholder. No token
// can absorb `null`, and no escape sequence `x`, so the result is valid for every value if it is for these.
func (t *Template) assignJSONEncodings(source string) *Error {
	var (
		skeleton []byte
		scanner  stringScanner
	)
	skeletonEnds := make([]int, len(t.segments))
	for i := range t.segments {
		s := &t.segments[i]
		skeleton = append(skeleton, s.prefix...)
		length := utf8.RuneCountInString(source[s.start:s.end])
		if scanner.scan(s.prefix); scanner.isInString {
			s.encoding, skeleton = asJSONStringContent, append(skeleton, strings.Repeat("x", length)...)
		} else {
			s.encoding, skeleton = asJSONValue, append(skeleton, "null"+strings.Repeat(" ", length-len("null"))...)
		}
		skeletonEnds[i] = len(skeleton)
	}
	skeleton = append(skeleton, t.suffix...)

	for i, s := range t.segments {
		if isInMemberName(skeleton[skeletonEnds[i]:], s.encoding == asJSONStringContent) {
			return newError(PlaceholderInName, source, s.start, source[s.start:s.end])
		}
	}
	if syntaxErr, ok := errors.AsType[*jsontext.SyntacticError](jsonv2.Unmarshal(skeleton, new(jsontext.Value))); ok {
		err := newError(InvalidJSON, string(skeleton), min(int(syntaxErr.ByteOffset), len(skeleton)), "")
		err.Skeleton, err.SyntaxError = skeleton, syntaxErr
		return err
	}
	return nil
}

// stringScanner tracks whether a position in JSON text is inside a string.
type stringScanner struct{ isInString, isEscaped bool }

func (s *stringScanner) scan(text string) {
	for i := range len(text) {
		s.scanByte(text[i])
	}
}

func (s *stringScanner) scanByte(c byte) {
	if c == '"' && !s.isEscaped {
		s.isInString = !s.isInString
	}
	s.isEscaped = c == '\\' && !s.isEscaped
}

// isInMemberName reports whether a colon follows the token that continues into remainder.
func isInMemberName(remainder []byte, isInString bool) bool {
	for scanner := (stringScanner{isInString: isInString}); scanner.isInString && len(remainder) > 0; remainder = remainder[1:] {
		scanner.scanByte(remainder[0])
	}
	return bytes.HasPrefix(bytes.TrimLeft(remainder, " \t\r\n"), []byte(":"))
}

func quoteString(text string) []byte {
	quoted, _ := jsontext.AppendQuote(make([]byte, 0, len(text)+2), text) // invalid UTF-8 is replaced
	return quoted
}
