package database

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"

	"gorm.io/gorm"

	"postern/models"
)

// SecretCipher encrypts receivers' credentials and URLs with AES-256-GCM.
type SecretCipher struct {
	cipher.AEAD
	Fingerprint []byte
}

// NewSecretCipher derives the encryption key and the fingerprint from secretKey, which is 32 bytes in base64.
func NewSecretCipher(secretKey string) (*SecretCipher, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(secretKey))
	if err != nil || len(key) != 32 {
		return nil, errors.New("POSTERN_SECRET_KEY must be 32 bytes in base64: make one with `openssl rand -base64 32`, and keep it")
	}
	derived, err := hkdf.Key(sha256.New, key, nil, "postern vault", 64)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived[:32])
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &SecretCipher{AEAD: aead, Fingerprint: derived[32:]}, err
}

// CheckFingerprint runs query, and returns ErrWrongSecretKey unless its result equals Fingerprint.
func (v *SecretCipher) CheckFingerprint(query *gorm.DB) error {
	var stored struct{ SecretKeyFingerprint []byte }
	if err := query.Scan(&stored).Error; err != nil {
		return err
	}
	if !bytes.Equal(stored.SecretKeyFingerprint, v.Fingerprint) {
		return models.ErrWrongSecretKey
	}
	return nil
}
