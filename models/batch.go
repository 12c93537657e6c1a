package models

import (
	"cmp"
	"fmt"
)

const (
	// MaxBatchMembers is the default and the maximum of Batch.MaxEvents.
	MaxBatchMembers = 1000
	// The default MaxWaitSeconds is defaultWaitFactor times QuietSeconds.
	defaultWaitFactor = 10
	minBatchSeconds   = 0.01
	maxBatchSeconds   = 24 * 3600
)

// Batch says when a receiver's waiting deliveries are sent as one request.
type Batch struct {
	QuietSeconds   float64 `json:"quiet_seconds,omitempty" jsonschema:"Send once no event has come for this long. The default is max_wait_seconds."`
	MaxWaitSeconds float64 `json:"max_wait_seconds,omitempty" jsonschema:"Send once the oldest event has waited this long. The default is ten times quiet_seconds."`
	MaxEvents      int     `json:"max_events,omitempty" jsonschema:"Send once this many events wait. The default and the maximum are 1,000."`
}

// ApplyDefaults returns b with a default for each zero field, and an error for every invalid one.
func (b Batch) ApplyDefaults() (Batch, error) {
	if b.QuietSeconds == 0 && b.MaxWaitSeconds == 0 {
		return b, InvalidField("batch.quiet_seconds", "batch_wait_required", "A batch needs quiet_seconds or max_wait_seconds. To stop batching, set batch to null.")
	}
	err := JoinErrors(
		CheckRange("batch.quiet_seconds", b.QuietSeconds, minBatchSeconds, maxBatchSeconds),
		CheckRange("batch.max_wait_seconds", b.MaxWaitSeconds, minBatchSeconds, maxBatchSeconds),
		CheckRange("batch.max_events", b.MaxEvents, 1, MaxBatchMembers),
	)
	if err != nil {
		return b, err
	}
	b.QuietSeconds = cmp.Or(b.QuietSeconds, b.MaxWaitSeconds)
	b.MaxWaitSeconds = cmp.Or(b.MaxWaitSeconds, min(defaultWaitFactor*b.QuietSeconds, maxBatchSeconds))
	b.MaxEvents = cmp.Or(b.MaxEvents, MaxBatchMembers)
	if b.MaxWaitSeconds < b.QuietSeconds {
		return b, InvalidField("batch.max_wait_seconds", "batch_wait_below_quiet", "%s must not be below %s.", FieldName("batch.max_wait_seconds"), FieldName("batch.quiet_seconds"))
	}
	return b, nil
}

// FormatSettings returns the settings for the audit, or "" if b is nil.
func (b *Batch) FormatSettings() string {
	if b == nil {
		return ""
	}
	return fmt.Sprintf("quiet_seconds %v, max_wait_seconds %v, max_events %d", b.QuietSeconds, b.MaxWaitSeconds, b.MaxEvents)
}

// IsSequential reports whether r is sent one request at a time, in order.
func (r *Receiver) IsSequential() bool { return r.Ordered || r.Batch != nil }
