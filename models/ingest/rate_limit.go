package ingest

import (
	"sync"
	"time"

	"postern/models"
)

// rateLimiter enforces Site.MaxEventsPerSecond in this process, with a token bucket for each site that has a limit.
// A bucket holds one second's events. It is not a rate.Limiter, which never admits more than its burst: here a
// larger batch is admitted when the bucket is full, and leaves the balance negative.
type rateLimiter struct {
	mu      sync.Mutex
	buckets map[int64]tokenBucket
}

type tokenBucket struct {
	tokens    float64
	updatedAt time.Time
}

// takeTokens takes eventCount tokens, or returns an error whose RetryAfter is the time until they are available.
func (l *rateLimiter) takeTokens(site models.Site, eventCount int) error {
	if site.MaxEventsPerSecond == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	rate, now := float64(site.MaxEventsPerSecond), time.Now()
	tokens := rate
	if bucket, found := l.buckets[site.ID]; found {
		tokens = min(rate, bucket.tokens+rate*now.Sub(bucket.updatedAt).Seconds())
	}
	if deficit := min(float64(eventCount), rate) - tokens; deficit > 0 {
		err := models.NewError(models.ResourceExhausted, "event_rate_exceeded", "This site is over its limit of %d events a second. Nothing was stored.", site.MaxEventsPerSecond)
		err.RetryAfter = models.SecondsToDuration(deficit / rate)
		return err
	}
	if l.buckets == nil {
		l.buckets = map[int64]tokenBucket{}
	}
	l.buckets[site.ID] = tokenBucket{tokens - float64(eventCount), now}
	return nil
}

// refundTokens reverses takeTokens, for a request that stored nothing.
func (l *rateLimiter) refundTokens(site models.Site, eventCount int) {
	if site.MaxEventsPerSecond == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	bucket := l.buckets[site.ID]
	bucket.tokens += float64(eventCount)
	l.buckets[site.ID] = bucket
}
