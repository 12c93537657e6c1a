package models

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Kind classifies an Error. Each kind maps to one HTTP status.
type Kind int

// The kinds of error.
const (
	Internal          Kind = iota // a bug or an unexpected failure
	Malformed                     // the request cannot be parsed
	Invalid                       // a value fails validation
	TooLarge                      // a size limit is exceeded
	NotFound                      // the resource does not exist on this site
	Conflict                      // the resource's state forbids the operation
	Unauthorized                  // not authenticated
	Forbidden                     // authenticated, but not authorised
	ResourceExhausted             // a rate or concurrency limit is reached: retry
	Unavailable                   // the database is unreachable: retry
)

// Error is an error that is safe to show to the caller. It becomes text only in its Error method, so
// that a page can look up a translation of Format by Code.
type Error struct {
	Kind Kind
	// Code is snake_case and public. Each code has exactly one Format.
	Code string
	// Field names the invalid input as the API spells it, if there is one.
	Field string
	// Format and Args are as for fmt.Sprintf.
	Format string
	Args   []any
	// Location prefixes the text, as in "events[2]". It is empty outside a batch.
	Location string
	// RetryAfter is the time until a rate limit admits the request, if that is known.
	RetryAfter time.Duration

	joined []*Error
}

func (e *Error) Error() string {
	text := fmt.Sprintf(e.Format, e.Args...)
	if e.Location != "" {
		return e.Location + ": " + text
	}
	return text
}

// NewError returns an Error without a field. Pass code and format as literals: a test reads them from the source.
func NewError(kind Kind, code, format string, args ...any) *Error {
	if false {
		_ = fmt.Sprintf(format, args...) // makes go vet check the callers' formats
	}
	return &Error{Kind: kind, Code: code, Format: format, Args: args}
}

// InvalidField returns an Error of kind Invalid for field.
func InvalidField(field, code, format string, args ...any) *Error {
	return NewError(Invalid, code, format, args...).WithField(field)
}

// WithField returns a copy of e that is about field alone.
func (e *Error) WithField(field string) *Error {
	copied := *e
	copied.Field, copied.joined = field, nil
	return &copied
}

// ListFieldErrors returns one Error for each field that e is about.
func (e *Error) ListFieldErrors() []*Error {
	if e.joined == nil && e.Field != "" {
		return []*Error{e}
	}
	return e.joined
}

// JoinErrors combines validation results. It returns nil if all are nil, and otherwise the first error
// whose kind is not Invalid, if there is one. Failing that, the result reads as the first error, and its
// ListFieldErrors has the first error of each field.
func JoinErrors(errs ...error) error {
	var joined *Error
	for _, err := range errs {
		if err == nil {
			continue
		}
		invalid, ok := errors.AsType[*Error](err)
		if !ok || invalid.Kind != Invalid {
			return err
		}
		if joined == nil {
			joined = invalid.WithField(invalid.Field)
		}
		for _, fieldErr := range invalid.ListFieldErrors() {
			if !containsField(joined.joined, fieldErr.Field) {
				joined.joined = append(joined.joined, fieldErr)
			}
		}
	}
	if joined == nil {
		return nil
	}
	return joined
}

// HasFieldError reports whether err is about field.
func HasFieldError(err error, field string) bool {
	return err != nil && containsField(ToPublicError(err).ListFieldErrors(), field)
}

func containsField(errs []*Error, field string) bool {
	return slices.ContainsFunc(errs, func(e *Error) bool { return e.Field == field })
}

// ToPublicError converts err to an Error that is safe to show.
func ToPublicError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if IsUnavailable(err) {
		return NewError(Unavailable, "database_unavailable", "The database is not responding. Try again in a moment.")
	}
	if IsTimeout(err) {
		return NewError(Unavailable, "statement_timeout", "The database took too long and cancelled the statement. Try again in a moment.")
	}
	if SQLState(err) == "22021" { // character_not_in_repertoire
		return NewError(Invalid, "invalid_encoding", "Text must be UTF-8, without NUL characters.")
	}
	return NewError(Internal, "internal_error", "Something went wrong in Postern. The cause is in its log.")
}

// IsKind reports whether err is of that kind.
func IsKind(err error, kind Kind) bool {
	return err != nil && ToPublicError(err).Kind == kind
}

// ErrWrongSecretKey means that the database's secrets are encrypted under another key.
var ErrWrongSecretKey = NewError(Unavailable, "wrong_secret_key", "POSTERN_SECRET_KEY is not the key that this database's secrets are encrypted under")
