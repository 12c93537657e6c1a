// Package clockskew shifts the wall clock of the process that imports it by CLOCK_SKEW_SECONDS. The monotonic clock is
// unchanged. It replaces the runtime's pointer to clock_gettime, which needs -ldflags=-checklinkname=0. An overlay of
// the package time would be portable, but would recompile every dependency.
package clockskew

import (
	"os"
	"strconv"
)

var skewSeconds int64

func replaceClockGettime()

func getSkewedTime()

func init() {
	var err error
	if skewSeconds, err = strconv.ParseInt(os.Getenv("CLOCK_SKEW_SECONDS"), 10, 64); err != nil {
		panic(err)
	}
	replaceClockGettime()
}
