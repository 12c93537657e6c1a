package models

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
)

// Nullable is an input field in which null differs from absence: null removes the stored value, and absence keeps it.
// Tag it omitzero.
type Nullable[T any] struct {
	IsGiven bool
	Value   *T
}

// NewNullable returns a field that is given as value, or as null if value is nil.
func NewNullable[T any](value *T) Nullable[T] { return Nullable[T]{IsGiven: true, Value: value} }

// MarshalJSONTo implements json.MarshalerTo.
func (n Nullable[T]) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return json.MarshalEncode(encoder, n.Value)
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (n *Nullable[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	n.IsGiven = true
	return json.UnmarshalDecode(decoder, &n.Value)
}
