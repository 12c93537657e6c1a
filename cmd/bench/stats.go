package main

import (
	"slices"
	"time"
)

// percentile uses the nearest-rank method.
func computePercentile(sorted []float64, percent int) float64 {
	return sorted[(len(sorted)*percent+99)/100-1]
}

func computeMedian(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func computeMedianOf[Item any](items []Item, value func(Item) float64) float64 {
	values := make([]float64, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	return computeMedian(values)
}

func toMilliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
