package template

import (
	"encoding/json/jsontext"
	"slices"
)

// The output limit is proportional to the input, because the scheduler budgets memory by the size of
// the events' data. The factor covers percent-encoding, which triples a value.
const (
	baseOutputBytes = 64 << 10
	outputFactor    = 4
	// MaxOutputBytes is the limit however large the events are.
	MaxOutputBytes = 8 << 20
)

// Render fills the template from events, oldest first, of which there must be at least one.
// Its only error is OutputTooLargeError.
func (t *Template) Render(events []Event) ([]byte, error) {
	maxBytes := min(baseOutputBytes+outputFactor*measureEvents(events), MaxOutputBytes)
	scope := t.newScope(events, maxBytes)
	output := make([]byte, 0, 256)
	for i := range t.segments {
		s := &t.segments[i]
		raw := scope.resolve(s.expression)
		output = slices.Grow(output, len(s.prefix)+len(raw)+len(t.suffix))
		if output = s.encoding.appendValue(append(output, s.prefix...), raw); len(output) > maxBytes {
			break
		}
	}
	if output = append(output, t.suffix...); len(output) > maxBytes {
		return nil, OutputTooLargeError{maxBytes}
	}
	return output, nil
}

func (e encoding) appendValue(output, raw []byte) []byte {
	switch e {
	case asJSONValue:
		return appendJSONValue(output, raw)
	case asFormValue:
		return append(output, escapeFormText(string(decodeText(raw)))...)
	case asText:
		return append(output, decodeText(raw)...)
	}
	start := len(output)
	output, _ = jsontext.AppendQuote(output, decodeText(raw)) // invalid UTF-8 is replaced
	return slices.Delete(output[:len(output)-1], start, start+1)
}

// RenderMessage fills a Text template, and passes each value through appendEscaped. It stops early, possibly
// inside a character, once the output exceeds maxBytes, so the caller must truncate it to less than that.
func (t *Template) RenderMessage(events []Event, appendEscaped func(output []byte, text string) []byte, maxBytes int) []byte {
	scope := t.newScope(events, maxBytes)
	var output []byte
	for i := range t.segments {
		s := &t.segments[i]
		text := decodeText(scope.resolve(s.expression))
		if output = appendEscaped(append(output, s.prefix...), string(text[:min(len(text), maxBytes+1)])); len(output) > maxBytes {
			return output
		}
	}
	return append(output, t.suffix...)
}
