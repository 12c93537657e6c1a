package auth_test

import (
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
	"postern/models/auth"
	"postern/models/modeltest"
	"postern/models/stores"
)

// countCheckedAttempts sends wrong passwords all at once, and counts those that were not throttled.
func countCheckedAttempts(t *testing.T, store *stores.Stores, email, address string, attempts int) int {
	var checked atomic.Int64
	var group sync.WaitGroup
	for range attempts {
		group.Go(func() {
			_, err := store.Auth.SignIn(t.Context(), email, "wrong password", auth.ClientInfo{IPAddress: netip.MustParseAddr(address)})
			if models.IsKind(err, models.Invalid) {
				checked.Add(1)
			} else {
				assertRefused(t, models.ResourceExhausted, err)
			}
		})
	}
	group.Wait()
	return int(checked.Load())
}

func TestSignIn_LimitsAttemptsAcrossReplicas(t *testing.T) {
	t.Parallel()
	d := modeltest.NewDatabase(t)
	addUser(t, d.Stores, d.Main, "a@example.com", models.Admin)
	replica, _ := modeltest.Open(t, stores.Config{DatabaseURL: d.URL})

	assert.Equal(t, 10, countCheckedAttempts(t, d.Stores, "a@example.com", "2001:db8::1", 60))
	assert.Zero(t, countCheckedAttempts(t, replica, " A@example.com", "2001:db8::2", 1), "the same /64")
	assert.Equal(t, 1, countCheckedAttempts(t, replica, "a@example.com", "192.0.2.1", 1), "another network is not shut out")

	d.Exec(`UPDATE postern.login_attempts SET expires_at = now()`)
	assert.Equal(t, 10, countCheckedAttempts(t, replica, "a@example.com", "2001:db8::1", 11), "a new window")
}

func TestSignIn_LimitsAttemptsPerAccountUntilReset(t *testing.T) {
	t.Parallel()
	d := modeltest.NewDatabase(t)
	addUser(t, d.Stores, d.Main, "a@example.com", models.Admin)
	checked := 0
	for _, host := range "123456" {
		checked += countCheckedAttempts(t, d.Stores, "a@example.com", "192.0.2."+string(host), 10)
	}
	assert.Equal(t, 50, checked)

	require.NoError(t, d.Auth.ResetPassword(t.Context(), "a@example.com", goodPassword))
	signIn(t, d.Stores, "a@example.com", goodPassword)
	assert.Zero(t, d.CountRows("login_attempts WHERE account <> '' AND count > 0"), "a right password is not counted")
}

func TestSignIn_LimitsAttemptsPerNetwork(t *testing.T) {
	t.Parallel()
	store, _ := modeltest.New(t)
	checked := 0
	for _, name := range "abcdefghijk" {
		checked += countCheckedAttempts(t, store, string(name)+"@example.com", "192.0.2.1", 10)
	}
	assert.Equal(t, 100, checked)
}
