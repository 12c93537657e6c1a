package template

import (
	"net/url"
	"regexp"
	"strings"
)

var (
	lineBreakPattern = regexp.MustCompile(`&?[ \t]*[\r\n]\s*&?`)
	// formTokenPattern matches a valid percent escape, or else one character that must be escaped.
	formTokenPattern = regexp.MustCompile(`%[0-9A-Fa-f]{2}|[^A-Za-z0-9&=+._~-]`)
)

// assignFormEncodings requires every placeholder to be in a field's value, and encodes the literal text.
func (t *Template) assignFormEncodings(source string) *Error {
	isInValue := false
	for i := range t.segments {
		s := &t.segments[i]
		if i == 0 {
			s.prefix = strings.TrimLeft(s.prefix, " \t\r\n")
		}
		s.prefix, s.encoding = encodeFormLiteral(s.prefix), asFormValue
		separator := strings.LastIndexByte(s.prefix, '&')
		isInValue = isInValue && separator < 0 || strings.Contains(s.prefix[separator+1:], "=")
		if !isInValue {
			return newError(PlaceholderInName, source, s.start, source[s.start:s.end])
		}
	}
	if len(t.segments) == 0 {
		t.suffix = strings.TrimSpace(t.suffix)
	}
	t.suffix = encodeFormLiteral(strings.TrimRight(t.suffix, " \t\r\n"))
	return nil
}

// encodeFormLiteral turns line breaks into field separators, and percent-encodes what is not yet encoded.
func encodeFormLiteral(text string) string {
	return formTokenPattern.ReplaceAllStringFunc(lineBreakPattern.ReplaceAllString(text, "&"), func(token string) string {
		if len(token) == 3 && token[0] == '%' {
			return token
		}
		return escapeFormText(token)
	})
}

// escapeFormText leaves "*" as it is, as browsers do, so that a masked secret is recognisable.
func escapeFormText(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "%2A", "*") }
