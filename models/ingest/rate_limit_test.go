package ingest

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"postern/models"
)

func TestRateLimiter_AdmitsRequestAfterRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limiter rateLimiter
		site := models.Site{ID: 1, MaxEventsPerSecond: 8}
		getRetryAfter := func(eventCount int) time.Duration {
			err := limiter.takeTokens(site, eventCount)
			require.True(t, models.IsKind(err, models.ResourceExhausted), err)
			return models.ToPublicError(err).RetryAfter
		}
		require.NoError(t, limiter.takeTokens(site, 6))
		assert.Equal(t, 250*time.Millisecond, getRetryAfter(4))
		assert.Equal(t, 750*time.Millisecond, getRetryAfter(80), "a batch over the limit needs a full bucket")
		require.NoError(t, limiter.takeTokens(models.Site{ID: 2, MaxEventsPerSecond: 8}, 8))

		time.Sleep(750 * time.Millisecond)
		require.NoError(t, limiter.takeTokens(site, 80))
		assert.Equal(t, 10*time.Second, getRetryAfter(8))
		limiter.refundTokens(site, 80)
		require.NoError(t, limiter.takeTokens(site, 8))

		time.Sleep(time.Hour)
		require.NoError(t, limiter.takeTokens(site, 8))
		assert.Equal(t, 125*time.Millisecond, getRetryAfter(1), "idle time saves one second's events at most")
	})
}
