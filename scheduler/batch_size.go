package scheduler

import (
	"sync/atomic"
)

// batchSize adapts the rows per statement to what the database completes within its timeout.
type batchSize struct {
	limit int
	// reduced is 0 until a statement times out, and again once it has grown back to limit.
	reduced atomic.Int64
}

func (b *batchSize) get() int {
	if reduced := int(b.reduced.Load()); reduced > 0 {
		return reduced
	}
	return b.limit
}

// halve is called when a statement of rowCount rows has timed out.
func (b *batchSize) halve(rowCount int) { b.reduced.Store(int64(max(rowCount/2, 1))) }

// grow is called when a statement has succeeded.
func (b *batchSize) grow() {
	if reduced := b.reduced.Load(); reduced > 0 {
		if reduced += reduced/16 + 1; reduced >= int64(b.limit) {
			reduced = 0
		}
		b.reduced.Store(reduced)
	}
}
