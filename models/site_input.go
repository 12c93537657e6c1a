package models

import (
	"encoding/json/jsontext"
)

// MaxReceivers is how many receivers a site may have, unless Site.MaxReceivers is lower.
const MaxReceivers = 1000

const maxMetadataBytes = 8 << 10

// SiteInput holds the writable fields of a site. A nil field is unchanged, and a zero number removes the limit.
type SiteInput struct {
	Name               *string   `json:"name,omitempty" jsonschema:"Shown on the pages in place of the slug."`
	Metadata           *Metadata `json:"metadata,omitempty"`
	MaxReceivers       *int      `json:"max_receivers,omitempty" jsonschema:"Up to 1,000. 0 removes the limit."`
	MaxEventsPerSecond *int      `json:"max_events_per_second,omitempty" jsonschema:"For each replica. 0 removes the limit."`
}

// ApplyInput copies the non-nil fields of input, normalises them, and returns an error for every invalid one.
func (s *Site) ApplyInput(input SiteInput) error {
	SetIfGiven(&s.Name, input.Name)
	SetIfGiven(&s.Metadata, input.Metadata)
	SetIfGiven(&s.MaxReceivers, input.MaxReceivers)
	SetIfGiven(&s.MaxEventsPerSecond, input.MaxEventsPerSecond)
	var nameErr, metadataErr error
	s.Name, nameErr = NormalizeLine("name", s.Name, 100)
	s.FoldedName = FoldText(s.Name)
	s.Metadata, metadataErr = s.Metadata.normalize()
	return JoinErrors(
		nameErr,
		metadataErr,
		CheckRange("max_receivers", s.MaxReceivers, 1, MaxReceivers),
		CheckRange("max_events_per_second", s.MaxEventsPerSecond, 1, 1_000_000),
	)
}

// Metadata is the text of a JSON object that Postern stores for the caller. The zero value is the empty object.
type Metadata string

// MarshalJSON implements json.Marshaler.
func (m Metadata) MarshalJSON() ([]byte, error) {
	if m == "" {
		return []byte("{}"), nil
	}
	return []byte(m), nil
}

// UnmarshalJSON accepts any value. Site.ApplyInput validates it.
func (m *Metadata) UnmarshalJSON(text []byte) error {
	*m = Metadata(text)
	return nil
}

// The result is the same for objects that differ only in whitespace, escapes or member order. Numbers keep their digits.
func (m Metadata) normalize() (Metadata, error) {
	value := jsontext.Value(TrimInvisible(string(m)))
	if len(value) == 0 {
		return "", nil
	}
	if value.Format(jsontext.ReorderRawObjects(true)) != nil || value.Kind() != '{' {
		return m, InvalidField("metadata", "metadata_not_object", "The metadata must be a JSON object.")
	}
	if len(value) > maxMetadataBytes {
		return m, InvalidField("metadata", "metadata_too_large", "The metadata is over the limit of %d KiB.", maxMetadataBytes>>10)
	}
	if string(value) == "{}" {
		return "", nil
	}
	return Metadata(value), nil
}
