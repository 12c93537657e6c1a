// Package gctuning adjusts the garbage collector to the load. The benchmarks' baseline uses it too.
package gctuning

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// garbageBudgetBytes is the garbage allowed between collections under load.
	garbageBudgetBytes = 40 << 20
	// softMemoryLimit is the soft memory limit. It is raised if the live heap needs more.
	softMemoryLimit = 118 << 20
	minHeapBytes    = 4 << 20 // the runtime's minimum heap size, which GOGC also scales
)

// Run trades memory for speed only under load. The live heap is a few megabytes and
// allocation reaches 100 MB/s, so Go's default would collect dozens of times a second, and a fixed
// higher setting would keep an idle process large. It does nothing if GOGC or GOMEMLIMIT is set.
func Run(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	read := func() (allocated, live, stacks int64) {
		metrics.Read(samples)
		return int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64()), int64(samples[2].Value.Uint64())
	}
	before, _, _ := read()
	for wasBusy, tick := false, time.Tick(500*time.Millisecond); ctx.Err() == nil; <-tick {
		allocated, live, stacks := read()
		busy := allocated-before > minHeapBytes
		if busy {
			debug.SetGCPercent(max(50, int(100*garbageBudgetBytes/max(live, minHeapBytes))))
			debug.SetMemoryLimit(max(softMemoryLimit, live*3/2+stacks+16<<20))
		} else if wasBusy {
			debug.SetGCPercent(100)
		}
		before, wasBusy = allocated, busy
	}
}
