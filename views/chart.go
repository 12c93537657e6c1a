package views

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A chart's viewBox has one column for each bucket. It is stretched to its container, so its labels are HTML.
const (
	plotHeight       = 100.0
	chartColumnWidth = 10
	chartBarGap      = 2
	// minBarHeight keeps a small value visible beside a large one.
	minBarHeight = 1.5
)

// chartScale maps values from 0 to itself onto the chart's height.
type chartScale float64

// newChartScale rounds maxValue up to a round number whose half is a whole number.
func newChartScale(maxValue float64) chartScale {
	for magnitude := 1.0; ; magnitude *= 10 {
		for _, factor := range []float64{2, 3, 4, 6, 8, 10} {
			if top := factor * magnitude; top >= maxValue && math.Mod(top, 2) == 0 {
				return chartScale(top)
			}
		}
	}
}

func (s chartScale) getHeight(value float64) float64 { return value / float64(s) * plotHeight }

// buildBarPath returns the path data of one bar for each value above 0.
func (s chartScale) buildBarPath(values []*float64) string {
	var path strings.Builder
	for i, value := range values {
		if value != nil && *value > 0 {
			fmt.Fprintf(&path, "M%d %gv-%.1fh%dV%[2]gz", i*chartColumnWidth+chartBarGap/2, plotHeight,
				max(s.getHeight(*value), minBarHeight), chartColumnWidth-chartBarGap)
		}
	}
	return path.String()
}

// buildLinePath returns the path data of a line with a gap at each nil value. With round caps, a lone value is a dot.
func (s chartScale) buildLinePath(values []*float64) string {
	var path strings.Builder
	for i, value := range values {
		if value == nil {
			continue
		}
		point := fmt.Sprintf("%d %.1f", i*chartColumnWidth+chartColumnWidth/2, plotHeight-s.getHeight(*value))
		if i == 0 || values[i-1] == nil {
			path.WriteString("M" + point + "h0.01")
		} else {
			path.WriteString("L" + point)
		}
	}
	return path.String()
}

// formatCompact formats a label of a scale: 1500 as "1.5k".
func formatCompact(value float64) string {
	suffixes := []string{"", "k", "M", "G", "T"}
	for ; value >= 1000 && len(suffixes) > 1; value /= 1000 {
		suffixes = suffixes[1:]
	}
	return strconv.FormatFloat(value, 'f', -1, 64) + suffixes[0]
}
