package audit

import (
	"fmt"
	"slices"
	"unicode/utf8"
)

// maxValueLength bounds a stored value, in characters. An event type's example can have a megabyte.
const maxValueLength = 1000

// AuditChange has one field's values before and after an action, as text.
type AuditChange struct {
	// Field is spelled as in the API.
	Field string `json:"field"`
	Old   string `json:"old"`
	New   string `json:"new"`

	isChanged bool
}

// Compare describes a field whose values may be shown in full.
func Compare[T comparable](field string, oldValue, newValue T) AuditChange {
	return CompareRedacted(field, fmt.Sprint(oldValue), fmt.Sprint(newValue), oldValue != newValue)
}

// CompareRedacted describes a field that holds a secret. oldText and newText are the redacted values,
// which can be equal although the field has changed.
func CompareRedacted(field, oldText, newText string, isChanged bool) AuditChange {
	return AuditChange{Field: field, Old: truncateValue(oldText), New: truncateValue(newText), isChanged: isChanged}
}

// FilterChanged returns the comparisons whose field has changed.
func FilterChanged(comparisons ...AuditChange) []AuditChange {
	return slices.DeleteFunc(comparisons, func(c AuditChange) bool { return !c.isChanged })
}

// ListFieldNames returns the field of each change.
func ListFieldNames(changes []AuditChange) (names []string) {
	for _, change := range changes {
		names = append(names, change.Field)
	}
	return names
}

func truncateValue(text string) string {
	if utf8.RuneCountInString(text) <= maxValueLength {
		return text
	}
	return fmt.Sprintf("%.*s…", maxValueLength, text)
}
