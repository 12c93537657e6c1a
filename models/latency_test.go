package models_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"postern/models"
)

func TestLatencyHistogram_EstimatesWithinTenPercent(t *testing.T) {
	for duration := 10 * time.Millisecond; duration < time.Minute; duration += duration / 50 {
		histogram := models.LatencyHistogram{}
		histogram.AddDuration(duration)
		assert.InEpsilon(t, duration.Seconds()*1000, *histogram.GetPercentileMS(50), 0.1, duration)
	}
}

func TestLatencyHistogram_UsesNearestRank(t *testing.T) {
	histogram := models.LatencyHistogram{}
	assert.Nil(t, histogram.GetPercentileMS(50))
	for range 95 {
		histogram.AddDuration(0)
	}
	for range 5 {
		histogram.AddDuration(time.Second)
	}
	assert.Equal(t, new(1.0), histogram.GetPercentileMS(95))
	assert.InEpsilon(t, 1000, *histogram.GetPercentileMS(96), 0.1)
}
