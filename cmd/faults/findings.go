package main

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// violation names a guarantee that did not hold.
type violation string

const (
	lostEvent           violation = "an accepted event neither arrived nor failed with a reason"
	uncommittedEvent    violation = "an event arrived that was refused or rolled back"
	partialWrite        violation = "a request in doubt was stored in part"
	unexpectedEvent     violation = "a receiver got an event that it does not subscribe to"
	changedBody         violation = "a body changed"
	changedID           violation = "an event has two ids"
	invalidBatch        violation = "a batch was empty, too long or out of order"
	changedBatch        violation = "a batch id came with two bodies"
	badSignature        violation = "a signature did not verify"
	trustedBadTLS       violation = "a request was sent despite a bad certificate"
	unexpectedResponse  violation = "Postern sent an unexpected response"
	staleOutcome        violation = "an outcome was recorded under an expired lease"
	badExit             violation = "Postern crashed"
	leak                violation = "failed sends leaked resources"
	memoryLimitExceeded violation = "the memory limit was exceeded"
	timeLimitExceeded   violation = "a time limit was exceeded"
)

// timeLimit is a guaranteed maximum duration.
type timeLimit struct {
	description string
	limit       time.Duration
}

var (
	responseLimit = timeLimit{"response to an emit", 15 * time.Second}
	outageLimit   = timeLimit{"503 in an outage", 10 * time.Second}
	resumeLimit   = timeLimit{"recovery after an outage", 30 * time.Second}
	resendLimit   = timeLimit{"resend of claimed deliveries", sendTimeout + 15*time.Second}
	timeLimits    = []timeLimit{responseLimit, outageLimit, resumeLimit, resendLimit}
)

// findings collects violations and measurements.
type findings struct {
	mu           sync.Mutex
	counts       map[violation]int
	examples     map[violation][]string
	maxDurations map[timeLimit]time.Duration
	notes        []string
}

func newFindings() *findings {
	return &findings{counts: map[violation]int{}, examples: map[violation][]string{}, maxDurations: map[timeLimit]time.Duration{}}
}

func (f *findings) addViolation(b violation, format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.counts[b]++; f.counts[b] <= 3 {
		f.examples[b] = append(f.examples[b], fmt.Sprintf(format, args...))
	}
}

func (f *findings) addNote(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notes = append(f.notes, fmt.Sprintf(format, args...))
}

func (f *findings) recordDuration(limit timeLimit, since time.Time) {
	elapsed := time.Since(since)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.maxDurations[limit] = max(f.maxDurations[limit], elapsed)
}

// applyTimeLimits records a violation for each exceeded limit. Call it only on an otherwise idle machine.
func (f *findings) applyTimeLimits() {
	for _, limit := range timeLimits {
		if elapsed := f.maxDurations[limit]; elapsed > limit.limit {
			f.addViolation(timeLimitExceeded, "%s: %s", limit.description, elapsed.Round(time.Millisecond))
		}
	}
}

func (f *findings) listMeasurements() []string {
	lines := slices.Clone(f.notes)
	for _, limit := range timeLimits {
		if elapsed, requestCount := f.maxDurations[limit]; requestCount {
			lines = append(lines, fmt.Sprintf("Slowest %s: %.1fs (limit %s)", limit.description, elapsed.Seconds(), limit.limit))
		}
	}
	return lines
}

func (f *findings) listViolations() (lines []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, b := range slices.Sorted(maps.Keys(f.counts)) {
		line := fmt.Sprintf("%s (%d)", b, f.counts[b])
		for _, example := range f.examples[b] {
			line += "\n     " + example
		}
		lines = append(lines, line)
	}
	return lines
}
