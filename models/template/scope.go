package template

import (
	"bytes"
	"strconv"
)

// scope resolves the placeholders of one rendering.
type scope struct {
	events  []Event
	stepIDs map[step]int
	// latestData and allEvents cache what has been indexed. allEvents is built on first use.
	latestData, allEvents value
	// maxBytes ends an array early: the output is then over its limit anyway.
	maxBytes int
}

func (t *Template) newScope(events []Event, maxBytes int) scope {
	return scope{events: events, stepIDs: t.stepIDs, latestData: value{raw: bytes.TrimSpace(events[len(events)-1].Data)}, maxBytes: maxBytes}
}

// resolve returns the JSON text of e, or nothing if the value is missing.
func (s *scope) resolve(e expression) []byte {
	if e.path == nil {
		return e.secret
	}
	switch name := e.path[0].name; name {
	case "data":
		return s.selectPath(&s.latestData, e.path[1:])
	case "count":
		return strconv.AppendInt(nil, int64(len(s.events)), 10)
	case "events":
		if s.allEvents.raw == nil {
			s.allEvents.raw = encodeEvents(s.events)
		}
		return s.selectPath(&s.allEvents, e.path[1:])
	default:
		return s.events[len(s.events)-1].encodeField(name)
	}
}

func (s *scope) selectPath(v *value, path []step) []byte {
	for i, step := range path {
		if step.kind == wildcardStep {
			return s.selectEach(v.raw, path[i+1:])
		}
		if v = v.findChild(step, s.stepIDs); v == nil {
			return nil
		}
	}
	return v.raw
}

// selectEach applies path to each element of array. A missing value becomes null, so indexes correspond.
func (s *scope) selectEach(array []byte, path []step) []byte {
	if getKind(array) != '[' {
		return nil
	}
	output := []byte{'['}
	for _, element := range iterateChildren(array) {
		if len(output) > 1 {
			output = append(output, ',')
		}
		if output = appendJSONValue(output, s.selectPath(&value{raw: element}, path)); len(output) > s.maxBytes {
			break
		}
	}
	return append(output, ']')
}

func appendJSONValue(output, raw []byte) []byte {
	if len(raw) == 0 {
		return append(output, "null"...)
	}
	return append(output, raw...)
}

func (e *Event) encodeField(name string) []byte {
	switch name {
	case "id":
		return quoteString(e.ID)
	case "event":
		return quoteString(e.Name)
	case "site":
		return quoteString(e.Site)
	case "occurred_at":
		return e.OccurredAt.UTC().AppendFormat(nil, `"2006-01-02T15:04:05.000Z"`)
	}
	return e.Data
}

func encodeEvents(events []Event) []byte {
	output := append(make([]byte, 0, measureEvents(events)), '[')
	for i := range events {
		if i > 0 {
			output = append(output, ',')
		}
		separator := byte('{')
		for _, name := range eventFields {
			output = append(append(append(output, separator, '"'), name...), '"', ':')
			output, separator = appendJSONValue(output, events[i].encodeField(name)), ','
		}
		output = append(output, '}')
	}
	return append(output, ']')
}

// measureEvents returns an upper bound on the length of {{events}}.
func measureEvents(events []Event) (byteCount int) {
	const envelopeBytes = 96
	for i := range events {
		byteCount += envelopeBytes + len(events[i].ID) + len(events[i].Name) + len(events[i].Site) + len(events[i].Data)
	}
	return byteCount
}
