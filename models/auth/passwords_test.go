package auth

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
)

func TestHash_UsesSaltAndDefaultIterations(t *testing.T) {
	t.Parallel()
	hash, err := newHasher(0).hash(t.Context(), "a good password")
	require.NoError(t, err)
	assert.Regexp(t, `^pbkdf2-sha256 600000 [0-9a-f]{32} [0-9a-f]{64}$`, hash)
}

func TestMatches_UsesStoredIterations(t *testing.T) {
	t.Parallel()
	// Computed by Python's hashlib.pbkdf2_hmac.
	const stored = "pbkdf2-sha256 2000 30313233343536373839616263646566 2951882c20bc7b9a659acda41a2feece1b064349c0f1bc43db9cea29791a1f1c"
	for password, expected := range map[string]bool{"รหัสผ่าน secret": true, "รหัสผ่าน Secret": false, "": false} {
		matches, err := newHasher(0).matches(t.Context(), stored, password)
		require.NoError(t, err)
		assert.Equal(t, expected, matches, password)
	}
}

func TestHash_FailsAfterQueueTimeout(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		passwords := newHasher(1)
		for range cap(passwords.semaphore) {
			passwords.semaphore <- struct{}{}
		}
		_, err := passwords.hash(t.Context(), "a good password")
		assert.True(t, models.IsKind(err, models.ResourceExhausted), err)
	})
}
