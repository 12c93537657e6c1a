package contract

import (
	"crypto/fips140"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
)

const (
	newSecretBytes = 32
	// minFIPSKeyBytes is 112 bits; below it crypto/hmac panics under fips140=only.
	minFIPSKeyBytes = 14
)

// sign returns the HMAC-SHA256 of prefix followed by body.
func sign(key []byte, prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}

// encodeHexSignature formats a signature as "sha256=" and lower-case hex.
func encodeHexSignature(sum []byte) string {
	const label = "sha256="
	text := append(make([]byte, 0, len(label)+2*sha256.Size), label...)
	return string(hex.AppendEncode(text, sum))
}

// parsePlainKey uses the secret's own bytes. A short secret is allowed wherever it
// can be, since an existing receiver may already use one.
func parsePlainKey(secret string) ([]byte, error) {
	if secret == "" {
		return nil, ErrSecretEmpty
	}
	if len(secret) < minFIPSKeyBytes && fips140.Enforced() {
		return nil, ErrSecretTooShort
	}
	return []byte(secret), nil
}

func newPlainSecret() string { return hex.EncodeToString(generateKey()) }

func generateKey() []byte {
	key := make([]byte, newSecretBytes)
	_, _ = rand.Read(key) // documented never to fail
	return key
}
