package main

import (
	"fmt"
	"io"
	"math"
	"strings"
)

const (
	idleMemoryLimit = 45  // MiB
	peakMemoryLimit = 150 // MiB
)

// table prints Markdown, a row at a time.
type table struct {
	out         io.Writer
	workload    string
	met, missed int
}

// row is one measurement of Postern. An absent reference or ceiling is 0.
type row struct {
	measure string
	postern float64
	// against names the reference if that is not the baseline, but Postern under another load.
	against   string
	reference float64
	ceiling   float64
	target    target
}

type target struct {
	text  string
	isMet func(value, reference float64) bool
}

func atLeast(factor float64) target {
	return target{fmt.Sprintf("≥ %g×", factor), func(value, reference float64) bool { return value > 0 && value >= factor*reference }}
}

func atMost(factor float64) target {
	return target{fmt.Sprintf("≤ %g×", factor), func(value, reference float64) bool { return value <= factor*reference }}
}

func under(limit float64) target {
	return target{fmt.Sprintf("< %g", limit), func(value, _ float64) bool { return value < limit }}
}

var exactlyZero = target{"0", func(value, _ float64) bool { return value == 0 }}

func newTable(out io.Writer) *table {
	fmt.Fprintln(out, "| Workload | Measure | Postern | Baseline | Ratio | Ceiling | Target | Result |")
	fmt.Fprintln(out, "|---|---|--:|--:|--:|--:|---|---|")
	return &table{out: out}
}

// cells are a row as it is printed.
type cells struct{ measure, postern, reference, ratio, ceiling, target, result string }

func (t *table) printCells(c cells) {
	line := []string{t.workload, c.measure, c.postern, c.reference, c.ratio, c.ceiling, c.target, c.result}
	fmt.Fprintln(t.out, "|", strings.Join(line, " | "), "|")
}

func (t *table) add(r row) {
	c := cells{measure: r.measure, postern: formatNumber(r.postern), target: r.target.text}
	if r.reference > 0 || r.against != "" {
		c.reference = formatNumber(r.reference)
	}
	if r.reference > 0 {
		c.ratio = fmt.Sprintf("%.2f×", r.postern/r.reference)
	}
	if r.against != "" {
		c.reference += " (Postern, " + r.against + ")"
	}
	if r.ceiling > 0 {
		c.ceiling = formatNumber(r.ceiling)
	}
	switch {
	case r.target.isMet == nil:
	case r.target.isMet(r.postern, r.reference) && !math.IsInf(r.postern+r.reference, 0):
		c.result = "met"
		t.met++
	default:
		c.result = "**MISSED**"
		t.missed++
	}
	t.printCells(c)
}

// addCPURow prints the CPU time per delivery. A system that did not run has the zero sample.
func (t *table) addCPURow(prefix string, actual, reference, ceilingSample sample) {
	t.printCells(cells{
		measure: prefix + "CPU µs a delivery: Go + PostgreSQL + generator",
		postern: actual.cpu.String(), reference: reference.cpu.String(), ceiling: ceilingSample.cpu.String(),
	})
}

func (t *table) addPeakMemoryRow(prefix string, actual, reference sample) {
	t.add(row{measure: prefix + "peak memory, MiB", postern: actual.peak, reference: reference.peak, target: under(peakMemoryLimit)})
}

func (t *table) addFailure(err error) {
	reason, _, _ := strings.Cut(err.Error(), "\n")
	t.printCells(cells{measure: strings.ReplaceAll(reason, "|", `\|`), result: "**failed**"})
}

func (c cpuTime) String() string {
	if c == (cpuTime{}) {
		return ""
	}
	return fmt.Sprintf("%.0f + %.0f + %.0f", c.sender, c.postgres, c.generator)
}

func formatNumber(value float64) string {
	switch {
	case math.IsInf(value, 1):
		return "∞"
	case value >= 100 || value == math.Trunc(value):
		return fmt.Sprintf("%.0f", value)
	case value >= 10:
		return fmt.Sprintf("%.1f", value)
	default:
		return fmt.Sprintf("%.2f", value)
	}
}
