// Package jsontree holds a JSON or YAML document as a tree that keeps the order of members and the spelling of numbers.
package jsontree

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"slices"
	"strconv"
)

// MaxDepth limits the nesting of a document.
const MaxDepth = 100

// Errors for input that exceeds a limit.
var (
	ErrTooDeep  = errors.New("nested deeper than 100 levels")
	ErrTooLarge = errors.New("too large once references are expanded")
)

// Node is a JSON value. Its methods accept nil, which stands for an absent value.
type Node struct {
	// Kind is as in jsontext: '{', '[', '"', '0', 't', 'f' or 'n'.
	Kind jsontext.Kind
	// Text is the value of a string, and the literal of any other scalar.
	Text    string
	Members []Member
	Items   []*Node
}

// Member is a name and a value of an object.
type Member struct {
	Name  string
	Value *Node
}

// NewObject returns an object of members.
func NewObject(members ...Member) *Node { return &Node{Kind: '{', Members: members} }

// NewString returns a string.
func NewString(text string) *Node { return &Node{Kind: '"', Text: text} }

// ParseJSON parses one JSON value.
func ParseJSON(text []byte) (*Node, error) {
	decoder := jsontext.NewDecoder(bytes.NewReader(text))
	node, err := readNode(decoder)
	if err != nil {
		return nil, err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("unexpected text after the JSON value")
	}
	return node, nil
}

func readNode(decoder *jsontext.Decoder) (*Node, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	node := &Node{Kind: token.Kind()}
	if node.Kind != '{' && node.Kind != '[' {
		node.Text = token.String()
		return node, nil
	}
	if decoder.StackDepth() > MaxDepth {
		return nil, ErrTooDeep
	}
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		child, err := readNode(decoder)
		if err != nil {
			return nil, err
		}
		if node.Kind == '[' {
			node.Items = append(node.Items, child)
			continue
		}
		value, err := readNode(decoder)
		if err != nil {
			return nil, err
		}
		node.Members = append(node.Members, Member{child.Text, value})
	}
	_, err = decoder.ReadToken()
	return node, err
}

// Is reports whether n is present and of that kind.
func (n *Node) Is(kind jsontext.Kind) bool { return n != nil && n.Kind == kind }

// Get follows path, whose elements are member names or array indexes. It returns nil if there is no such value.
func (n *Node) Get(path ...string) *Node {
	if n == nil || len(path) == 0 {
		return n
	}
	if index := slices.IndexFunc(n.Members, func(m Member) bool { return m.Name == path[0] }); index >= 0 {
		return n.Members[index].Value.Get(path[1:]...)
	}
	if index, err := strconv.Atoi(path[0]); err == nil && index >= 0 && index < len(n.Items) {
		return n.Items[index].Get(path[1:]...)
	}
	return nil
}

// GetString returns the string at path, or "" if there is none.
func (n *Node) GetString(path ...string) string {
	if value := n.Get(path...); value.Is('"') {
		return value.Text
	}
	return ""
}

// ListMembers returns the members of the object at path, if there is one.
func (n *Node) ListMembers(path ...string) []Member {
	if value := n.Get(path...); value != nil {
		return value.Members
	}
	return nil
}

// ListItems returns the items of the array at path, if there is one.
func (n *Node) ListItems(path ...string) []*Node {
	if value := n.Get(path...); value != nil {
		return value.Items
	}
	return nil
}

// Encode returns n as compact JSON, or nil for an absent value. It returns ErrTooLarge beyond maxBytes, which a tree
// with shared nodes can exceed by far.
func (n *Node) Encode(maxBytes int) (jsontext.Value, error) {
	if n == nil {
		return nil, nil
	}
	encoded := n.appendJSON(nil, maxBytes)
	if len(encoded) > maxBytes {
		return nil, ErrTooLarge
	}
	return encoded, nil
}

func (n *Node) appendJSON(output []byte, maxBytes int) []byte {
	if len(output) > maxBytes {
		return output
	}
	switch n.Kind {
	case '"':
		output, _ = jsontext.AppendQuote(output, n.Text) // invalid UTF-8 becomes U+FFFD
		return output
	case '{':
		output = append(output, '{')
		for _, member := range n.Members {
			output = append(NewString(member.Name).appendJSON(output, maxBytes), ':')
			output = append(member.Value.appendJSON(output, maxBytes), ',')
		}
		return append(bytes.TrimSuffix(output, []byte(",")), '}')
	case '[':
		output = append(output, '[')
		for _, item := range n.Items {
			output = append(item.appendJSON(output, maxBytes), ',')
		}
		return append(bytes.TrimSuffix(output, []byte(",")), ']')
	}
	return append(output, n.Text...)
}
