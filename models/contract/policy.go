package contract

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// The retry presets. Only the default differs from contract to contract.
const (
	PresetDefault    = "default"
	PresetAggressive = "aggressive"
	PresetPatient    = "patient"
)

// Presets lists the retry presets, the default first.
func Presets() []string { return []string{PresetDefault, PresetAggressive, PresetPatient} }

const maxDuration = time.Duration(math.MaxInt64)

var (
	aggressive = Policy{Attempts: 10, Base: 2 * time.Second, Cap: 600 * time.Second}
	patient    = Policy{
		Attempts: 10, Base: 5 * time.Second, Cap: 24 * time.Hour, jitter: 0.1,
		steps: []time.Duration{
			5 * time.Second, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 5 * time.Hour,
			10 * time.Hour, 14 * time.Hour, 20 * time.Hour, 24 * time.Hour,
		},
	}
)

// Policy defines the number of attempts and the delays between them.
type Policy struct {
	Attempts int           // in one round, the first included
	Base     time.Duration // the first delay
	Cap      time.Duration // the maximum delay

	steps  []time.Duration // if set, used instead of doubling Base; the last one repeats
	jitter float64         // the maximum fraction of a delay that is subtracted at random
}

// Override is a receiver's changes to a preset. Zero fields keep the preset's value.
type Override struct {
	Attempts int
	// Base makes a stepped schedule exponential, and raises a lower cap unless Cap is given.
	Base time.Duration
	Cap  time.Duration
}

// Policy returns a preset with o applied. An unknown preset means the default.
func (c *Contract) Policy(preset string, o Override) Policy {
	p := c.policy
	switch preset {
	case PresetAggressive:
		p = aggressive
	case PresetPatient:
		p = patient
	}
	if o.Attempts > 0 {
		p.Attempts = o.Attempts
	}
	if o.Base > 0 {
		p.Base, p.Cap, p.steps = o.Base, max(p.Cap, o.Base), nil
	}
	if o.Cap > 0 {
		p.Cap = o.Cap
	}
	return p
}

// ComputeDelay returns the delay after a round's failed attempt, counted from 1. random
// lies in [0, 1) and selects the jitter; 0 gives the minimum delay. The
// receiver's retryAfter lengthens the delay up to Cap and never shortens it.
func (p Policy) ComputeDelay(attempt int, retryAfter time.Duration, random float64) time.Duration {
	delay := p.getScheduledDelay(max(attempt, 1) - 1)
	delay -= time.Duration(float64(delay) * p.jitter * (1 - random))
	return max(delay, min(retryAfter, p.Cap))
}

// getScheduledDelay returns the delay without jitter; retryIndex counts from 0.
func (p Policy) getScheduledDelay(retryIndex int) time.Duration {
	if len(p.steps) > 0 {
		return min(p.steps[min(retryIndex, len(p.steps)-1)], p.Cap)
	}
	if p.Base > p.Cap>>retryIndex { // shifting Cap instead of Base avoids overflow
		return p.Cap
	}
	return p.Base << retryIndex
}

// MinRetryDuration returns the minimum time between the first and the last attempt
// of a round. A shorter outage cannot exhaust the attempts.
func (p Policy) MinRetryDuration() time.Duration {
	var total time.Duration
	for attempt := 1; attempt < p.Attempts; attempt++ {
		total += min(p.ComputeDelay(attempt, 0, 0), maxDuration-total)
	}
	return total
}

// ParseRetryAfter parses a Retry-After header, in seconds or as an HTTP date. It
// returns 0 when the header is absent, invalid or in the past.
func ParseRetryAfter(header string, now time.Time) time.Duration {
	header = strings.TrimSpace(header)
	if header == "" {
		return 0
	}
	if strings.Trim(header, "0123456789") == "" {
		seconds, _ := strconv.ParseInt(header, 10, 64) // too many digits give the largest value
		return time.Duration(min(seconds, int64(maxDuration/time.Second))) * time.Second
	}
	date, err := http.ParseTime(header)
	if err != nil {
		return 0
	}
	return max(date.Sub(now), 0)
}
