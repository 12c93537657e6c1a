package views

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestFormatRelativeTime_UsesLargestUnit(t *testing.T) {
	t.Parallel()
	now := time.Now()
	for offset, expected := range map[time.Duration]string{
		-2 * time.Second:               "just now",
		100 * time.Millisecond:         "just now",
		time.Second:                    "in 1 second",
		-59 * time.Second:              "59 seconds ago",
		time.Hour - time.Second:        "in 1 hour",
		-90 * time.Minute:              "2 hours ago",
		7*24*time.Hour - 2*time.Second: "in 7 days",
	} {
		assert.Equal(t, expected, formatRelativeTime(t.Context(), now.Add(offset), now))
	}
}
