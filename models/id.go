package models

import (
	"database/sql/driver"
	"fmt"
	"strings"
	"uuid"
)

// ID is a UUID that database/sql can read and write. Pass no bare uuid.UUID to GORM: it has no Value
// method, so GORM expands it into a list of 16 bytes.
type ID uuid.UUID

var maxID = ID(uuid.Max())

// NewID returns a random ID.
func NewID() ID { return ID(uuid.NewV4()) }

// IsZero reports whether id is the nil UUID.
func (id ID) IsZero() bool { return id == ID{} }

func (id ID) String() string { return uuid.UUID(id).String() }

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return uuid.UUID(id).MarshalText() }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) error { return (*uuid.UUID)(id).UnmarshalText(text) }

// Value implements driver.Valuer.
func (id ID) Value() (driver.Value, error) { return id.String(), nil }

// Scan implements sql.Scanner. NULL gives the zero ID.
func (id *ID) Scan(source any) error {
	switch source := source.(type) {
	case nil:
		*id = ID{}
		return nil
	case string:
		return id.UnmarshalText([]byte(source))
	case []byte:
		return id.UnmarshalText(source)
	}
	return fmt.Errorf("cannot scan %T into an ID", source)
}

// ParseID parses text as a UUID, with or without dashes. It returns NotFound for resourceName if text is invalid.
func ParseID(resourceName, text string) (ID, error) {
	id, err := uuid.Parse(strings.TrimSpace(text))
	if err != nil {
		return ID{}, NewNotFoundError(resourceName)
	}
	return ID(id), nil
}
