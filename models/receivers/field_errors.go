package receivers

import (
	"errors"

	"postern/models"
	"postern/models/contract"
)

// toSecretError converts an error of Contract.Key to a public error with a code of its own.
func toSecretError(err error) error {
	if length, ok := errors.AsType[contract.KeyLengthError](err); ok {
		return models.InvalidField("secret", "secret_key_length", "the part of the secret after whsec_ must decode to between %d and %d bytes, not %d",
			length.MinBytes, length.MaxBytes, length.ActualBytes)
	}
	switch {
	case errors.Is(err, contract.ErrSecretEmpty):
		return models.InvalidField("secret", "secret_empty", "the secret must not be empty")
	case errors.Is(err, contract.ErrSecretTooShort):
		return models.InvalidField("secret", "secret_too_short", "the secret must be at least 14 bytes long while Postern runs with GODEBUG=fips140=only")
	case errors.Is(err, contract.ErrSecretPrefix):
		return models.InvalidField("secret", "secret_prefix_required", "a Standard Webhooks secret must start with whsec_, followed by base64")
	case errors.Is(err, contract.ErrSecretNotBase64):
		return models.InvalidField("secret", "secret_not_base64", "the part of the secret after whsec_ must be base64 (letters, digits, + and /)")
	}
	return err
}

// toDestinationError converts an error of checkDestination to a public error with a code of its own.
func toDestinationError(err error) error {
	if public, ok := errors.AsType[models.PublicErrorer](err); ok {
		return public.ToPublicError()
	}
	return models.InvalidField("url", "destination_rejected", "The destination is not allowed: %s", err)
}
