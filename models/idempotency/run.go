package idempotency

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/database"
)

// Header is the HTTP header that carries a key.
const Header = "Idempotency-Key"

// ErrKeyReused means that the caller has used the key for a request with other content.
var ErrKeyReused = models.NewError(models.Conflict, "idempotency_key_reused", "This idempotency key was already used for other content.").WithField(Header)

var errAlreadyRecorded = models.NewError(models.ResourceExhausted, "idempotency_key_contended", "A concurrent request has used this idempotency key. Try again.")

// Request identifies a request and its repeats.
type Request struct {
	// Caller and SiteID scope Key. SiteID is 0 outside a site.
	Caller string
	SiteID int64
	// Key is chosen by the client. Without one, every request creates.
	Key string
	// Content is the path and the input, in a canonical form.
	Content []byte
}

// Operation creates something, described by a T that survives a JSON round trip.
type Operation[T any] struct {
	// Create must write only through database.DB.Transaction, with the context that it is given.
	Create func(context.Context) (value T, secret string, err error)
	// IsSecretCurrent reports whether the secret is still in use. It is required if Create returns one.
	IsSecretCurrent func(ctx context.Context, value T, secret string) (bool, error)
	// MarshalOptions, if set, apply to T.
	MarshalOptions json.Options
}

// Result is what an Operation created.
type Result[T any] struct {
	Value T
	// Secret is empty in a repeat once it has changed, or secretLifetime has passed.
	Secret   string
	IsRepeat bool
}

// record is stored encrypted: the value may contain a URL, and the hash would confirm a guessed secret.
type record[T any] struct {
	ContentHash []byte `json:"content_hash"`
	Value       T      `json:"value"`
}

// Run runs the operation unless request repeats one that succeeded, whose result it then returns. The record
// commits in the transaction that creates, and a concurrent repeat waits for that. A failure records nothing.
func (s *Store) Run[T any](ctx context.Context, request Request, operation Operation[T]) (result Result[T], err error) {
	if request.Key = models.TrimInvisible(request.Key); request.Key == "" {
		result.Value, result.Secret, err = operation.Create(ctx)
		return result, err
	}
	if err := models.CheckText(Header, request.Key, models.MaxKeyLength); err != nil {
		return result, err
	}
	if result, err = s.findResult(ctx, request, operation); err != nil || result.IsRepeat {
		return result, err
	}
	err = s.db.RunDeferredTransaction(ctx, request.reserveKey, func(ctx context.Context) (err error) {
		if result.Value, result.Secret, err = operation.Create(ctx); err != nil {
			return err
		}
		encoded, err := json.Marshal(record[T]{computeHash(request.Content), result.Value}, json.JoinOptions(operation.MarshalOptions))
		if err != nil {
			return err
		}
		return s.db.Transaction(ctx, func(tx *gorm.DB) error { return s.storeResult(tx, request.hashKey(), encoded, result.Secret) })
	})
	if err == nil {
		return result, nil
	}
	// A concurrent repeat may have caused the failure, or the commit may have succeeded unacknowledged.
	if recorded, findErr := s.findResult(ctx, request, operation); recorded.IsRepeat || errors.Is(findErr, ErrKeyReused) {
		return recorded, findErr
	}
	return Result[T]{}, err
}

func computeHash(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:]
}

func (r Request) hashKey() []byte {
	return computeHash(fmt.Appendf(nil, "%q %d %q", r.Caller, r.SiteID, r.Key))
}

// reserveKey blocks while another transaction has inserted the same key.
func (r Request) reserveKey(tx *gorm.DB) error {
	return database.OrIfNoRows(tx.Exec(`
		INSERT INTO postern.idempotent_requests (key_hash, encrypted_result, expires_at)
		VALUES ($1, '', now() + make_interval(secs => $2)) ON CONFLICT DO NOTHING`, r.hashKey(), resultLifetime.Seconds()), errAlreadyRecorded)
}

// storeResult binds each ciphertext to keyHash, so that it cannot be copied to another caller's row.
func (s *Store) storeResult(tx *gorm.DB, keyHash, encodedRecord []byte, secret string) error {
	encrypt := func(plaintext []byte) []byte { return s.db.SecretCipher.Seal(nil, nil, plaintext, keyHash) }
	err := tx.Exec(`UPDATE postern.idempotent_requests SET encrypted_result = $1 WHERE key_hash = $2`, encrypt(encodedRecord), keyHash).Error
	if err != nil || secret == "" {
		return err
	}
	return tx.Exec(`
		INSERT INTO postern.idempotent_secrets (key_hash, encrypted_secret, expires_at) VALUES ($1, $2, now() + make_interval(secs => $3))`,
		keyHash, encrypt([]byte(secret)), secretLifetime.Seconds()).Error
}

// findResult returns the zero Result if the key is unused.
func (s *Store) findResult[T any](ctx context.Context, request Request, operation Operation[T]) (Result[T], error) {
	keyHash := request.hashKey()
	var row struct{ EncryptedResult, EncryptedSecret []byte }
	found := s.db.WithContext(ctx).Raw(`
		SELECT encrypted_result, (SELECT encrypted_secret FROM postern.idempotent_secrets WHERE key_hash = $1 AND expires_at > now())
		FROM postern.idempotent_requests WHERE key_hash = $1`, keyHash).Scan(&row)
	if found.Error != nil || found.RowsAffected == 0 {
		return Result[T]{}, found.Error
	}
	encoded, err := s.decrypt(row.EncryptedResult, keyHash)
	if err != nil {
		return Result[T]{}, err
	}
	// The hash is compared first, because another operation's value may not decode as a T.
	var header record[jsontext.Value]
	if err := json.Unmarshal(encoded, &header); err != nil {
		return Result[T]{}, err
	}
	if !bytes.Equal(header.ContentHash, computeHash(request.Content)) {
		return Result[T]{}, ErrKeyReused
	}
	result := Result[T]{IsRepeat: true}
	if err := json.Unmarshal(header.Value, &result.Value); err != nil || row.EncryptedSecret == nil {
		return result, err
	}
	secret, err := s.decrypt(row.EncryptedSecret, keyHash)
	if err != nil {
		return result, err
	}
	isCurrent, err := operation.IsSecretCurrent(ctx, result.Value, string(secret))
	if isCurrent {
		result.Secret = string(secret)
	}
	return result, err
}

func (s *Store) decrypt(ciphertext, keyHash []byte) ([]byte, error) {
	plaintext, err := s.db.SecretCipher.Open(nil, nil, ciphertext, keyHash)
	if err != nil {
		return nil, fmt.Errorf("decrypt the record of an idempotency key: %w", models.ErrWrongSecretKey)
	}
	return plaintext, nil
}
