package models

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"
)

// Sizes of a page.
const (
	DefaultPageSize = 50
	MaxPageSize     = 500
)

// Paging selects one page of a list. The zero value selects the first.
type Paging struct {
	Cursor string
	Limit  int
}

// Page is part of a list, newest first.
type Page[T any] struct {
	Items []T     `json:"items"`
	Next  *string `json:"next"`
	// Previous is the cursor of the adjacent page of newer items, or nil on the first page.
	Previous *string `json:"-"`
}

// Cursor is the sort key of the last item shown: a number (or a time in microseconds), an id, or both.
type Cursor struct {
	Number int64
	ID     ID
	// IsLowerBound selects the items from this key upwards. Otherwise the cursor selects those below it.
	IsLowerBound bool
}

const (
	cursorBytes = 24
	// lowerBoundPrefix is not in the alphabet of base64url.
	lowerBoundPrefix = "~"
)

// MaxCursor is later than any stored key: the year 9999, and the highest id.
var MaxCursor = Cursor{Number: 253402300799_000000, ID: maxID}

func (c Cursor) String() string {
	text := base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(c.ID[:], uint64(c.Number)))
	if c.IsLowerBound {
		return lowerBoundPrefix + text
	}
	return text
}

// Reverse returns the cursor of the items on the other side of c's key.
func (c Cursor) Reverse() Cursor {
	c.IsLowerBound = !c.IsLowerBound
	return c
}

// Resolve validates p, and returns the page's bound and its size.
func (p Paging) Resolve() (Cursor, int, error) {
	if p.Limit < 0 || p.Limit > MaxPageSize {
		return Cursor{}, 0, InvalidField("limit", "invalid_limit", "The limit must be from 1 to %d.", MaxPageSize)
	}
	if p.Limit == 0 {
		p.Limit = DefaultPageSize
	}
	if p.Cursor == "" {
		return MaxCursor, p.Limit, nil
	}
	text, isLowerBound := strings.CutPrefix(strings.TrimSpace(p.Cursor), lowerBoundPrefix)
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) != cursorBytes || binary.BigEndian.Uint64(raw[16:]) > uint64(MaxCursor.Number) {
		return Cursor{}, 0, InvalidField("cursor", "invalid_cursor", "cursor is invalid: pass the next value of the previous response.")
	}
	return Cursor{ID: ID(raw[:16]), Number: int64(binary.BigEndian.Uint64(raw[16:])), IsLowerBound: isLowerBound}, p.Limit, nil
}

// NewPage builds a page from rows fetched with limit+1. The extra row indicates a next page.
func NewPage[T any](rows []T, limit int, key func(T) Cursor) Page[T] {
	if len(rows) <= limit {
		return Page[T]{Items: append([]T{}, rows...)}
	}
	return Page[T]{Items: rows[:limit], Next: new(key(rows[limit-1]).String())}
}

// NewPageAt is NewPage for a list that pages in both directions. rows are ordered by their distance from cursor.
func NewPageAt[T any](cursor Cursor, rows []T, limit int, key func(T) Cursor) Page[T] {
	page := NewPage(rows, limit, key)
	if cursor.IsLowerBound {
		page.Next = new(cursor.Reverse().String())
		if len(rows) > limit {
			page.Previous = new(key(rows[limit]).Reverse().String())
		}
		slices.Reverse(page.Items)
	} else if cursor != MaxCursor {
		page.Previous = new(cursor.Reverse().String())
	}
	return page
}
