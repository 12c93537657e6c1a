// Package template fills the placeholders of a request body or a chat message.
// It does no I/O. A template has no loops or conditions, and every value is
// escaped for its position, so no event can change the structure of the output.
package template

import (
	"strings"
	"time"
	"unicode/utf8"
)

// The limits on a template.
const (
	MaxSourceBytes  = 32 << 10
	MaxPlaceholders = 200
	MaxPathSteps    = 16
	// MaxWildcards limits the uses of [*], each of which scans its array again.
	MaxWildcards = 20
)

// Syntax is the format of a template's output.
type Syntax int

// The syntaxes.
const (
	Text Syntax = iota
	JSON
	Form
)

// Event is what the placeholders of one event read.
type Event struct {
	ID, Name, Site string
	OccurredAt     time.Time
	Data           []byte // valid JSON
}

// Template is a parsed template. It is safe for concurrent use.
type Template struct {
	segments []segment
	// suffix is the literal text after the last placeholder.
	suffix string
	// stepIDs numbers the distinct steps of all paths.
	stepIDs       map[step]int
	wildcardCount int
}

// segment is a placeholder and the literal text before it.
type segment struct {
	prefix string
	// start and end are the placeholder's byte offsets in the source.
	start, end int
	expression
	encoding encoding
}

// encoding is how a placeholder's value is written.
type encoding int

const (
	asText encoding = iota
	asJSONValue
	asJSONStringContent
	asFormValue
)

// Parse validates source and binds the values of {{secrets.NAME}}. Its error is an *Error.
func Parse(source string, syntax Syntax, secrets map[string]string) (*Template, error) {
	if len(source) > MaxSourceBytes {
		return nil, &Error{Code: SourceTooLarge}
	}
	t, err := splitSource(source, secrets)
	switch {
	case err != nil:
	case syntax == JSON:
		err = t.assignJSONEncodings(source)
	case syntax == Form:
		err = t.assignFormEncodings(source)
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

func splitSource(source string, secrets map[string]string) (*Template, *Error) {
	t := &Template{stepIDs: map[step]int{}}
	for offset := 0; ; {
		index := strings.Index(source[offset:], "{{")
		if index < 0 {
			t.suffix = source[offset:]
			return t, nil
		}
		start := offset + index
		for strings.HasPrefix(source[start+1:], "{{") { // a literal brace before the placeholder
			start++
		}
		text, _, isClosed := strings.Cut(source[start+2:], "}}")
		if !isClosed || strings.Contains(text, "\n") || strings.Contains(text, "{{") {
			return nil, newError(UnclosedPlaceholder, source, start, "")
		}
		if len(t.segments) == MaxPlaceholders {
			return nil, newError(TooManyPlaceholders, source, start, "")
		}
		s := segment{prefix: source[offset:start], start: start, end: start + len(text) + 4}
		var code ErrorCode
		if s.expression, code = parseExpression(strings.TrimSpace(text), secrets); code != "" {
			return nil, newError(code, source, start, source[s.start:s.end])
		}
		if t.addSteps(s.path); t.wildcardCount > MaxWildcards {
			return nil, newError(TooManyWildcards, source, start, "")
		}
		t.segments, offset = append(t.segments, s), s.end
	}
}

func (t *Template) addSteps(path []step) {
	for _, s := range path {
		if s.kind == wildcardStep {
			t.wildcardCount++
		} else if _, found := t.stepIDs[s]; !found {
			t.stepIDs[s] = len(t.stepIDs)
		}
	}
}

func newError(code ErrorCode, source string, offset int, placeholder string) *Error {
	before := source[:offset]
	lastLine := before[strings.LastIndexByte(before, '\n')+1:]
	return &Error{Code: code, Line: 1 + strings.Count(before, "\n"), Column: 1 + utf8.RuneCountInString(lastLine), Placeholder: placeholder}
}
