package database

import (
	"context"
	"math"
	"runtime"

	"postern/models/sitelimit"
)

// newHeavyReadSemaphore admits one read for each site. It leaves half of the cores, and half of
// requestConnections, to other requests.
func newHeavyReadSemaphore(requestConnections int) *sitelimit.Semaphore {
	return sitelimit.New(int64(max(1, min(runtime.GOMAXPROCS(0), requestConnections)/2)), 1)
}

// RunHeavyRead runs one short step of a read that scans many rows, such as a search or an export, once it is the
// site's turn. ctx bounds only the wait, which then returns its cause. The caller must not hold a connection,
// and step must not call RunHeavyRead.
func (db *DB) RunHeavyRead(ctx context.Context, siteID int64, step func() error) error {
	permit, err := db.heavyReads.Acquire(ctx, siteID, 1, math.MaxInt64)
	if err != nil {
		return context.Cause(ctx)
	}
	defer permit.Release()
	return step()
}
