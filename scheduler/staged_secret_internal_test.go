package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestGetStagedRetryTimeout_FitsLease(t *testing.T) {
	for _, timeout := range []time.Duration{10 * time.Millisecond, 5 * time.Second, 120 * time.Second} {
		assert.Equal(t, timeout, getStagedRetryTimeout(timeout, time.Millisecond))
		slowest := timeout + getStagedRetryTimeout(timeout, timeout)
		assert.Greater(t, slowest, timeout)
		assert.Less(t, slowest, timeout+10*time.Second)
	}
}
