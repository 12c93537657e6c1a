package egress

import (
	"sync/atomic"
	"time"

	"postern/models"
)

// phaseTimer records when each phase of an attempt began. It is safe for concurrent use: a dial has its own
// goroutine, and can outlive its attempt.
type phaseTimer struct {
	start time.Time
	// offsets are nanoseconds since start, or 0. The last is the end of models.PhaseFirstByte.
	offsets [models.PhaseCount + 1]atomic.Int64
}

func (t *phaseTimer) beginPhase(phase models.Phase) {
	t.offsets[phase].Store(max(int64(time.Since(t.start)), 1))
}

func (t *phaseTimer) endLastPhase() { t.beginPhase(models.PhaseCount) }

// getDurations ends each phase at the beginning of the next that occurred, or else now. It ignores the phases of a
// dial that began after the request had received another connection.
func (t *phaseTimer) getDurations() (durations models.PhaseDurations) {
	end := t.offsets[models.PhaseCount].Load()
	if end == 0 {
		end = int64(time.Since(t.start))
	}
	for phase := models.PhaseFirstByte; phase >= models.PhaseDNS; phase-- {
		if offset := t.offsets[phase].Load(); offset != 0 && offset <= end {
			durations[phase], end = time.Duration(max(end-offset, 1)), offset
		}
	}
	return durations
}
