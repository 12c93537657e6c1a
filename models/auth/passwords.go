package auth

import (
	"cmp"
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"runtime"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"postern/models"
)

// MinPasswordLength is counted in characters.
const MinPasswordLength = 8

// PBKDF2 is the one password hash that FIPS 140 approves.
const (
	passwordFormat     = "pbkdf2-sha256 %d %x %x"
	passwordIterations = 600_000
	maxPasswordLength  = 256
	hashQueueTimeout   = 5 * time.Second
)

type hasher struct {
	iterations int
	// semaphore keeps concurrent logins from using the cores that deliveries need.
	semaphore chan struct{}
}

func newHasher(iterations int) hasher {
	return hasher{iterations: cmp.Or(iterations, passwordIterations), semaphore: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))}
}

// dummyHash is a hash that makes an unknown address take as long to refuse as a wrong password.
func (h hasher) dummyHash() string {
	return fmt.Sprintf(passwordFormat, h.iterations, make([]byte, 16), make([]byte, sha256.Size))
}

func (h hasher) hash(ctx context.Context, password string) (string, error) {
	if err := checkNewPassword(password); err != nil {
		return "", err
	}
	salt := make([]byte, 16)
	rand.Read(salt)
	sum, err := h.deriveKey(ctx, password, salt, h.iterations)
	return fmt.Sprintf(passwordFormat, h.iterations, salt, sum), err
}

func (h hasher) matches(ctx context.Context, hash, password string) (bool, error) {
	var iterations int
	var salt, expected []byte
	if _, err := fmt.Sscanf(hash, passwordFormat, &iterations, &salt, &expected); err != nil {
		return false, models.NewError(models.Internal, "corrupt_password_hash", "The stored password cannot be read. Reset it from the command line.")
	}
	sum, err := h.deriveKey(ctx, password, salt, iterations)
	return subtle.ConstantTimeCompare(sum, expected) == 1, err
}

func (h hasher) deriveKey(ctx context.Context, password string, salt []byte, iterations int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, hashQueueTimeout)
	defer cancel()
	select {
	case h.semaphore <- struct{}{}:
		defer func() { <-h.semaphore }()
	case <-ctx.Done():
		return nil, models.NewError(models.ResourceExhausted, "login_overloaded", "Too many people are signing in at once. Try again in a moment.")
	}
	// Input methods encode the same Thai or Vietnamese text with different code points.
	return pbkdf2.Key(sha256.New, norm.NFKC.String(models.TrimInvisible(password)), salt, iterations, sha256.Size)
}

func checkNewPassword(password string) error {
	if err := models.CheckText("password", password, maxPasswordLength); err != nil {
		return err
	}
	if utf8.RuneCountInString(models.TrimInvisible(password)) < MinPasswordLength {
		return models.InvalidField("password", "password_too_short", "The password needs at least %d characters.", MinPasswordLength)
	}
	return nil
}
