package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"strings"

	"postern/models"
)

// newToken returns 130 random bits as 26 letters and digits.
func newToken() string { return strings.ToLower(rand.Text()) }

// hashToken needs no salt or stretching: a token is too random to guess.
func hashToken(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}

// normalizeLabel checks a short name that is shown on one line.
func normalizeLabel(field, text string) (string, error) {
	return models.NormalizeLine(field, text, 100)
}
