package apply

import (
	"bytes"
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"postern/models"
	"postern/models/jsontree"
)

// maxJSONBytes bounds an example, a schema or metadata once aliases are expanded. The stores have lower limits.
const maxJSONBytes = 16 << 20

// Parse reads a configuration from UTF-8 text. getVariable returns an environment variable's value. A mistake in
// the text results in LineErrors.
func Parse(text []byte, getVariable func(name string) string) (*File, error) {
	root, err := parseDocument(text)
	if lineErrs, ok := errors.AsType[LineErrors](err); ok {
		return nil, explainWhitespace(text, lineErrs).toError()
	} else if err != nil {
		return nil, err
	}
	file := &File{lines: map[string]int{"": root.Line}}
	d := decoder{file: file, getVariable: getVariable}
	d.decodeValue(root, reflect.ValueOf(&file.configuration).Elem(), "", "")
	if len(d.errs) == 0 {
		d.errs = file.checkIdentities()
	}
	return file, explainWhitespace(text, d.errs).toError()
}

// pastedWhitespacePattern matches a tab or no-break space where YAML needs a space. Both are valid in a block scalar.
var pastedWhitespacePattern = regexp.MustCompile(`(?m)^ *\t|^[ -]*(\w+:)?\x{a0}`)

// explainWhitespace adds the likely cause to errs, if there are any.
func explainWhitespace(text []byte, errs LineErrors) LineErrors {
	match := pastedWhitespacePattern.FindIndex(text)
	if len(errs) == 0 || match == nil {
		return errs
	}
	line := bytes.Count(text[:match[0]], []byte("\n")) + 1
	return append(errs, LineError{line, errors.New("this line has a tab or a no-break space: YAML needs plain spaces to indent, and after a colon")})
}

func parseDocument(text []byte) (*yaml.Node, error) {
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) {
			return nil, LineErrors{{i + 1, errors.New("the text is not UTF-8")}}
		}
		if bytes.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' && r != '\r' }) { // the parser gives no line for these
			return nil, LineErrors{{i + 1, errors.New("invalid YAML: found a control character")}}
		}
	}
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, LineErrors{{1, errors.New("the file is empty: expected settings, event_types or sites")}}
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, toSyntaxError(err)
		case isNull(document.Content[0]):
		case root != nil:
			return nil, LineErrors{{document.Line, errors.New("a second YAML document starts here: a file holds one")}}
		default:
			root = document.Content[0]
		}
	}
}

func toSyntaxError(err error) error {
	loadErr, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return err
	}
	line, message := max(loadErr.Mark.Line, 1), "invalid YAML: "+loadErr.Message
	if startLine := loadErr.ContextMark.Line; startLine > 0 && startLine != line {
		message += fmt.Sprintf(" (%s, from line %d)", loadErr.ContextMsg, startLine)
	}
	return LineErrors{{line, errors.New(message)}}
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// decoder fills input types from YAML. The Go type decides how a scalar is read, so that `external_id: 007` is that string.
type decoder struct {
	file        *File
	getVariable func(string) string
	errs        LineErrors
}

// addError reports that the value at path, named without its resource's prefix, has the given fault.
func (d *decoder) addError(path, fault string) {
	name := path
	if end := strings.LastIndex(path, "]."); end >= 0 {
		name = path[end+1:]
	}
	d.errs = append(d.errs, LineError{d.file.findLine(path), fmt.Errorf("%s %s", cmp.Or(strings.TrimPrefix(name, "."), "the file"), fault)})
}

func (d *decoder) decodeValue(node *yaml.Node, target reflect.Value, path string, level secrecy) {
	node = cmp.Or(node.Alias, node)
	if unmarshaler, ok := reflect.TypeAssert[json.Unmarshaler](target.Addr()); ok {
		d.decodeJSON(node, unmarshaler, path)
		return
	}
	switch kind := target.Kind(); {
	case kind == reflect.Struct && target.FieldByName("IsGiven").IsValid(): // a models.Nullable
		target.FieldByName("IsGiven").SetBool(true)
		d.decodeValue(node, target.FieldByName("Value"), path, level)
	case isNull(node):
	case kind == reflect.Pointer:
		if isKept := level == alwaysSecret && node.Value == models.Masked; !isKept {
			target.Set(reflect.New(target.Type().Elem()))
			d.decodeValue(node, target.Elem(), path, level)
		}
	case kind == reflect.Struct || kind == reflect.Map:
		d.decodeMapping(node, target, path, level)
	case kind == reflect.Slice:
		d.decodeSequence(node, target, path, level)
	case kind == reflect.String:
		d.decodeString(node, target, path, level)
	default:
		d.decodeScalar(node, target, path)
	}
}

func (d *decoder) decodeJSON(node *yaml.Node, target json.Unmarshaler, path string) {
	tree, err := jsontree.FromYAML(node)
	var encoded []byte
	if err == nil {
		encoded, err = tree.Encode(maxJSONBytes)
	}
	if err == nil {
		err = target.UnmarshalJSON(encoded)
	}
	if err != nil {
		d.addError(path, "is invalid: "+err.Error())
	}
}

func (d *decoder) decodeString(node *yaml.Node, target reflect.Value, path string, level secrecy) {
	if node.Kind != yaml.ScalarNode {
		d.addError(path, "must be a string: put it in quotes if it starts with { or [")
		return
	}
	text, err := expandVariables(node.Value, level, d.getVariable)
	if err != nil {
		d.addError(path, err.Error())
	}
	target.SetString(text)
}

func (d *decoder) decodeScalar(node *yaml.Node, target reflect.Value, path string) {
	if target.Kind() == reflect.Bool {
		if node.Decode(target.Addr().Interface()) != nil {
			d.addError(path, "must be true or false")
		}
		return
	}
	number, err := strconv.ParseFloat(node.Value, 64) // quoted or not, and decimal even after a leading zero
	switch {
	case err != nil || math.IsNaN(number) || math.IsInf(number, 0):
		d.addError(path, "must be a number")
	case target.CanFloat():
		target.SetFloat(number)
	case number != float64(int32(number)):
		d.addError(path, "must be a whole number below 2,147,483,648")
	default:
		target.SetInt(int64(number))
	}
}

func (d *decoder) decodeSequence(node *yaml.Node, target reflect.Value, path string, level secrecy) {
	if node.Kind != yaml.SequenceNode {
		d.addError(path, "must be a list")
		return
	}
	target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		itemPath := fmt.Sprintf("%s[%d]", path, i)
		d.file.lines[itemPath] = item.Line
		d.decodeValue(item, target.Index(i), itemPath, level)
	}
}

// colourCommentPattern matches the comment that an unquoted colour becomes.
var colourCommentPattern = regexp.MustCompile(`^#([[:xdigit:]]{3}){1,2}\b`)

func (d *decoder) decodeMapping(node *yaml.Node, target reflect.Value, path string, level secrecy) {
	if node.Kind != yaml.MappingNode {
		d.addError(path, "must be a mapping of names to values")
		return
	}
	if target.Kind() == reflect.Map {
		target.Set(reflect.MakeMap(target.Type()))
	}
	for _, entry := range d.listEntries(node, nil) {
		entryPath := path + "." + entry.key.Value
		d.file.lines[entryPath] = entry.key.Line
		if isNull(entry.value) && colourCommentPattern.MatchString(entry.key.LineComment+entry.value.LineComment) {
			d.addError(entryPath, "has no value, because # starts a comment: put the value in quotes")
		}
		if target.Kind() == reflect.Map {
			element := reflect.New(target.Type().Elem()).Elem()
			d.decodeValue(entry.value, element, entryPath, level)
			target.SetMapIndex(reflect.ValueOf(entry.key.Value), element)
			continue
		}
		fields, names := listFields(target.Type())
		if index := slices.Index(names, entry.key.Value); index >= 0 {
			d.decodeValue(entry.value, target.FieldByIndex(fields[index].Index), entryPath, cmp.Or(getSecrecy(fields[index]), level))
		} else {
			d.addError(entryPath, "is not a field here: expected one of "+strings.Join(names, ", "))
		}
	}
}

type mappingEntry struct{ key, value *yaml.Node }

// listEntries returns the entries of mapping, and then those that its merge keys add. ancestors detects a cycle.
func (d *decoder) listEntries(mapping *yaml.Node, ancestors []*yaml.Node) (entries []mappingEntry) {
	if mapping = cmp.Or(mapping.Alias, mapping); mapping.Kind != yaml.MappingNode || slices.Contains(ancestors, mapping) {
		d.errs = append(d.errs, LineError{mapping.Line, errors.New("<< must refer to another mapping")})
		return nil
	}
	hasKey := func(key *yaml.Node) bool {
		return slices.ContainsFunc(entries, func(entry mappingEntry) bool { return entry.key.Value == key.Value })
	}
	var merged []*yaml.Node
	for pair := range slices.Chunk(mapping.Content, 2) {
		switch key, value := pair[0], pair[1]; {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case hasKey(key):
			d.errs = append(d.errs, LineError{key.Line, fmt.Errorf("%s is given twice", key.Value)})
		default:
			entries = append(entries, mappingEntry{key, value})
		}
	}
	for _, source := range merged {
		for _, entry := range d.listEntries(source, append(ancestors, mapping)) {
			if !hasKey(entry.key) {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// listFields returns the fields that structType has in JSON, and their names.
func listFields(structType reflect.Type) (fields []reflect.StructField, names []string) {
	for _, field := range reflect.VisibleFields(structType) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields, names = append(fields, field), append(names, name)
		}
	}
	return fields, names
}
