package template

import (
	"bytes"
	"encoding/json/jsontext"
	"iter"
	"slices"
	"sync"
)

// value is JSON text whose children are indexed on first use. However many placeholders select
// from it, it is scanned once, and the index grows with the template, not with the event.
type value struct {
	raw []byte
	// stepID identifies the step that selects this value from its parent.
	stepID    int
	isIndexed bool
	children  []value
}

type decoder struct {
	jsontext.Decoder
	buffer bytes.Buffer
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// getKind returns the first byte of the JSON text raw, or 0 if it is empty.
func getKind(raw []byte) byte {
	if len(raw) == 0 {
		return 0
	}
	return raw[0]
}

// iterateChildren yields the name and JSON text of each member of an object, or nil and each element of an array.
func iterateChildren(raw []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, child []byte) bool) {
		d, _ := decoders.Get().(*decoder)
		defer decoders.Put(d)
		d.buffer = *bytes.NewBuffer(raw)
		d.Reset(&d.buffer, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		readValue := func() []byte {
			read, _ := d.ReadValue() // empty on an error
			end := int(d.InputOffset())
			return raw[end-len(read) : end]
		}
		if _, err := d.ReadToken(); err != nil {
			return
		}
		for d.PeekKind() != '}' && d.PeekKind() != ']' {
			var name []byte
			if getKind(raw) == '{' {
				name = decodeText(readValue())
			}
			if child := readValue(); len(child) == 0 || !yield(name, child) {
				return
			}
		}
	}
}

// findChild returns nil if there is none. stepIDs has every step of the template.
func (v *value) findChild(s step, stepIDs map[step]int) *value {
	if kind := getKind(v.raw); !v.isIndexed && (kind == '{' || kind == '[') {
		v.indexChildren(stepIDs)
	}
	return v.findIndexedChild(stepIDs[s])
}

func (v *value) findIndexedChild(stepID int) *value {
	index := slices.IndexFunc(v.children, func(child value) bool { return child.stepID == stepID })
	if index < 0 {
		return nil
	}
	return &v.children[index]
}

// indexChildren keeps the children that a step selects. Of members with the same name the last counts, as in a filter.
func (v *value) indexChildren(stepIDs map[step]int) {
	v.isIndexed = true
	index := 0
	for name, raw := range iterateChildren(v.raw) {
		stepID, isSelected := stepIDs[step{name: string(name)}]
		if getKind(v.raw) == '[' {
			stepID, isSelected = stepIDs[step{kind: indexStep, index: index}]
			index++
		}
		if !isSelected {
			continue
		}
		if earlier := v.findIndexedChild(stepID); earlier != nil {
			earlier.raw = raw
		} else {
			v.children = append(v.children, value{raw: raw, stepID: stepID})
		}
	}
}

// decodeText returns the characters of a JSON string, nothing for null, and the JSON text of any other value.
func decodeText(raw []byte) []byte {
	switch {
	case len(raw) == 0 || raw[0] == 'n':
		return nil
	case raw[0] != '"':
		return raw
	case bytes.IndexByte(raw, '\\') < 0:
		return raw[1 : len(raw)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, raw) // an unpaired surrogate is replaced
	return text
}

// IterateScalars yields the name and text of each member of a JSON object that is a string, a number or a boolean.
func IterateScalars(object []byte) iter.Seq2[string, string] {
	return func(yield func(name, text string) bool) {
		for name, raw := range iterateChildren(bytes.TrimSpace(object)) {
			if kind := getKind(raw); kind != '{' && kind != '[' && kind != 'n' && !yield(string(name), string(decodeText(raw))) {
				return
			}
		}
	}
}
