// Package testsupport has what the tests of every package share: waiting, and a receiver that records requests.
package testsupport

import (
	"testing"
	"time"
)

// WaitTimeout bounds every wait in a test. It is only reached when the test fails.
const WaitTimeout = time.Minute

// WaitUntil polls condition on the calling goroutine, and fails the test if it is still false after WaitTimeout.
func WaitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(WaitTimeout); !condition(); <-ticker.C {
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %s waiting for: %s", WaitTimeout, description)
		}
	}
}
