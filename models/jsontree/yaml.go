package jsontree

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"math"
	"strconv"

	"go.yaml.in/yaml/v4"
)

// maxYAMLNodes bounds the expansion of aliases.
const maxYAMLNodes = 1_000_000

// Parse parses a document as JSON if it starts with "{", and otherwise as YAML.
func Parse(text []byte) (*Node, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return parseYAML(text)
	}
	node, jsonErr := ParseJSON(text)
	if jsonErr == nil {
		return node, nil
	}
	if node, err := parseYAML(text); err == nil { // a flow mapping
		return node, nil
	}
	return nil, jsonErr
}

func parseYAML(text []byte) (*Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	return FromYAML(&document)
}

// FromYAML converts source, and expands its aliases and merge keys. A date stays a string.
func FromYAML(source *yaml.Node) (*Node, error) {
	return new(yamlConverter).convert(source, 0)
}

type yamlConverter struct{ nodeCount int }

func (c *yamlConverter) convert(source *yaml.Node, depth int) (*Node, error) {
	if c.nodeCount++; c.nodeCount > maxYAMLNodes {
		return nil, ErrTooLarge
	} else if depth > MaxDepth {
		return nil, ErrTooDeep
	}
	switch source.Kind {
	case yaml.DocumentNode:
		return c.convert(source.Content[0], depth)
	case yaml.AliasNode:
		return c.convert(source.Alias, depth)
	case yaml.MappingNode:
		return c.convertMapping(source, depth)
	case yaml.SequenceNode:
		array := &Node{Kind: '['}
		for _, child := range source.Content {
			item, err := c.convert(child, depth+1)
			if err != nil {
				return nil, err
			}
			array.Items = append(array.Items, item)
		}
		return array, nil
	}
	return convertScalar(source)
}

func (c *yamlConverter) convertMapping(source *yaml.Node, depth int) (*Node, error) {
	object, seen := NewObject(), map[string]bool{}
	var merged []Member
	for i := 0; i+1 < len(source.Content); i += 2 {
		key := source.Content[i]
		value, err := c.convert(source.Content[i+1], depth+1)
		switch {
		case err != nil:
			return nil, err
		case key.Kind != yaml.ScalarNode:
			return nil, fmt.Errorf("line %d: a key must be a scalar", key.Line)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value.Members...)
			for _, item := range value.Items {
				merged = append(merged, item.Members...)
			}
		case seen[key.Value]:
			return nil, fmt.Errorf("line %d: duplicate key %q", key.Line, key.Value)
		default:
			seen[key.Value], object.Members = true, append(object.Members, Member{key.Value, value})
		}
	}
	for _, member := range merged {
		if !seen[member.Name] {
			seen[member.Name], object.Members = true, append(object.Members, member)
		}
	}
	return object, nil
}

func convertScalar(source *yaml.Node) (*Node, error) {
	switch source.ShortTag() {
	case "!!null":
		return &Node{Kind: 'n', Text: "null"}, nil
	case "!!bool":
		var value bool
		err := source.Decode(&value)
		text := strconv.FormatBool(value)
		return &Node{Kind: jsontext.Kind(text[0]), Text: text}, err
	case "!!int", "!!float":
		if literal := jsontext.Value(source.Value); literal.IsValid() && literal.Kind() == '0' {
			return &Node{Kind: '0', Text: source.Value}, nil
		}
		var value float64
		if err := source.Decode(&value); err != nil || math.IsInf(value, 0) || math.IsNaN(value) {
			return nil, fmt.Errorf("line %d: JSON has no number %s", source.Line, source.Value)
		}
		return &Node{Kind: '0', Text: strconv.FormatFloat(value, 'f', -1, 64)}, nil
	}
	return NewString(source.Value), nil
}
