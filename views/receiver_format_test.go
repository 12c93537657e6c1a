package views

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"postern/models/health"
)

func TestFormatDuration_RoundsDown(t *testing.T) {
	t.Parallel()
	for duration, expected := range map[time.Duration]string{
		250 * time.Millisecond:        "250 milliseconds",
		1999 * time.Millisecond:       "1 second",
		450 * time.Second:             "7 minutes 30 seconds",
		time.Hour + 59*time.Second:    "1 hour",
		68*time.Hour + 59*time.Minute: "2 days 20 hours",
	} {
		assert.Equal(t, expected, formatDuration(t.Context(), duration))
	}
}

func TestFormatSuccessRate_RoundsDown(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "99.9%", formatSuccessRate(health.Hour{Succeeded: 999_999, Failed: 1}))
	assert.Equal(t, "100%", formatSuccessRate(health.Hour{Succeeded: 3}))
}
