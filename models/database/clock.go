package database

import (
	"context"
	"time"

	"postern/models"
	"postern/models/wait"
)

// clockSyncInterval bounds how long models.GetDatabaseTime is wrong after either clock is set.
const clockSyncInterval = 10 * time.Second

func (db *DB) syncClock(ctx context.Context) error {
	var databaseTime time.Time
	sentAt := time.Now()
	if err := db.Pool.QueryRow(ctx, `SELECT clock_timestamp()`).Scan(&databaseTime); err != nil {
		return err
	}
	models.AdjustDatabaseClock(sentAt, databaseTime, time.Now())
	return nil
}

// RunClockSync keeps models.GetDatabaseTime accurate until ctx ends.
func (db *DB) RunClockSync(ctx context.Context) {
	for wait.Sleep(ctx, clockSyncInterval) == nil {
		queryCtx, cancel := context.WithTimeout(ctx, connectTimeout)
		_ = db.syncClock(queryCtx) // the previous offset stays valid during an outage
		cancel()
	}
}
