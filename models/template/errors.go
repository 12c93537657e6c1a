package template

import (
	"encoding/json/jsontext"
	"fmt"
)

// ErrorCode identifies what is wrong with a template.
type ErrorCode string

// The codes of an Error.
const (
	SourceTooLarge      ErrorCode = "source too large"
	TooManyPlaceholders ErrorCode = "too many placeholders"
	TooManyWildcards    ErrorCode = "too many wildcards"
	UnclosedPlaceholder ErrorCode = "unclosed placeholder"
	UnknownPlaceholder  ErrorCode = "unknown placeholder"
	InvalidPath         ErrorCode = "invalid path"
	UnknownSecret       ErrorCode = "unknown secret"
	PlaceholderInName   ErrorCode = "placeholder in a field name"
	InvalidJSON         ErrorCode = "invalid JSON"
)

// Error is the first mistake in a template.
type Error struct {
	Code ErrorCode
	// Line and Column count from 1, and Column counts characters. Both are 0 for SourceTooLarge.
	Line, Column int
	Placeholder  string

	// For InvalidJSON, Skeleton is the source with each placeholder replaced by a constant of the same
	// length in characters, and SyntaxError refers to it.
	Skeleton    []byte
	SyntaxError *jsontext.SyntacticError
}

func (e *Error) Error() string {
	return fmt.Sprintf("template: %s at line %d, column %d", e.Code, e.Line, e.Column)
}

// OutputTooLargeError means that rendering stopped because the output exceeded MaxBytes.
type OutputTooLargeError struct{ MaxBytes int }

func (e OutputTooLargeError) Error() string {
	return fmt.Sprintf("template: the output exceeds %d bytes", e.MaxBytes)
}
