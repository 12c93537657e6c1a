package models

import (
	"sync/atomic"
	"time"
)

// databaseClockOffset is how many nanoseconds the database's clock is ahead of this process's wall clock.
var databaseClockOffset atomic.Int64

// GetDatabaseTime estimates the time on the database's clock, which all replicas share. Use it for a time that is
// stored, signed or compared with a stored one, and time.Now to measure a duration.
func GetDatabaseTime() time.Time { return ToDatabaseTime(time.Now()) }

// ToDatabaseTime converts localTime from this process's clock to the database's.
func ToDatabaseTime(localTime time.Time) time.Time {
	return localTime.Add(time.Duration(databaseClockOffset.Load())).Round(0)
}

// AdjustDatabaseClock takes a databaseTime that was read between the local times sentAt and receivedAt. It changes the
// offset by the least amount that agrees with that, so a slow query never makes the estimate worse.
func AdjustDatabaseClock(sentAt, databaseTime, receivedAt time.Time) {
	minOffset, maxOffset := int64(databaseTime.Sub(receivedAt)), int64(databaseTime.Sub(sentAt))
	databaseClockOffset.Store(min(max(databaseClockOffset.Load(), minOffset), maxOffset))
}
