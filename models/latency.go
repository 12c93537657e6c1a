package models

import (
	"maps"
	"math"
	"slices"
	"time"
)

// binsPerDoubling puts the geometric middle of a bin within 10% of every duration in it.
const binsPerDoubling = 4

// LatencyHistogram maps a bin to its count of durations. Bin b ends at 2^(b/4) ms, and bin 0 holds everything up to 1 ms.
type LatencyHistogram map[int]int64

// AddDuration counts duration. h must not be nil.
func (h LatencyHistogram) AddDuration(duration time.Duration) {
	h[int(math.Ceil(binsPerDoubling*math.Log2(max(duration.Seconds()*1000, 1))))]++
}

// Merge adds the counts of other to h, which must not be nil.
func (h LatencyHistogram) Merge(other LatencyHistogram) {
	for bin, count := range other {
		h[bin] += count
	}
}

// GetPercentileMS estimates a percentile, from 1 to 100, by nearest rank and to 0.1 ms. It returns nil if h is empty.
func (h LatencyHistogram) GetPercentileMS(percentile int64) *float64 {
	var total, cumulative int64
	for _, count := range h {
		total += count
	}
	for _, bin := range slices.Sorted(maps.Keys(h)) {
		if cumulative += h[bin]; cumulative*100 >= total*percentile {
			return new(math.Round(10*max(math.Exp2((float64(bin)-0.5)/binsPerDoubling), 1)) / 10)
		}
	}
	return nil
}
