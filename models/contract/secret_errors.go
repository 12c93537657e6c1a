package contract

import (
	"errors"
	"fmt"
)

// Errors of Contract.Key, which also returns KeyLengthError.
var (
	ErrSecretEmpty     = errors.New("the secret must not be empty")
	ErrSecretTooShort  = errors.New("the secret must be at least 14 bytes long while Postern runs with GODEBUG=fips140=only")
	ErrSecretPrefix    = errors.New("a Standard Webhooks secret must start with whsec_, followed by base64")
	ErrSecretNotBase64 = errors.New("the part of the secret after whsec_ must be base64 (letters, digits, + and /)")
)

// KeyLengthError means that a secret decodes to a key whose length is out of range.
type KeyLengthError struct{ MinBytes, MaxBytes, ActualBytes int }

func (e KeyLengthError) Error() string {
	return fmt.Sprintf("the part of the secret after whsec_ must decode to between %d and %d bytes, not %d", e.MinBytes, e.MaxBytes, e.ActualBytes)
}
