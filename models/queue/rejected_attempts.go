package queue

import (
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"postern/models"
	"postern/models/database"
)

// RejectedAttempt is a request that the receiver rejected, and that was repeated with the staged secret under the same lease.
type RejectedAttempt struct {
	Outcome
	// SecretVersion identifies the staged secret.
	SecretVersion int

	// isRecorded prevents a second copy when the lease's outcome is repeated after RowLocked.
	isRecorded bool
}

// queueRejectedAttempts adds a statement to batch for each rejected attempt of outcomes. Call onCommit once batch has succeeded.
func queueRejectedAttempts(batch *pgx.Batch, outcomes []Outcome) (onCommit func()) {
	var recorded []*RejectedAttempt
	for i := range outcomes {
		a := outcomes[i].Rejected
		if a == nil || a.isRecorded {
			continue
		}
		acceptedVersion := pgtype.Int4{Int32: int32(a.SecretVersion), Valid: outcomes[i].State == models.Delivered}
		batch.Queue(`SELECT postern.record_rejected_attempt($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)`,
			a.SiteID, database.ToPgUUID(a.ID), a.Lease, acceptedVersion, time.Since(a.StartedAt).Seconds(), float64(a.Duration.Microseconds())/1000,
			a.Status, a.Error, a.ErrorCode, a.Location, a.Excerpt, a.Headers, a.Timings, a.ResponseHeaders,
		).QueryRow(func(row pgx.Row) error {
			var isRecorded bool
			err := row.Scan(&isRecorded)
			if isRecorded {
				recorded = append(recorded, a)
			}
			return err
		})
	}
	return func() {
		for _, a := range recorded {
			a.isRecorded = true
		}
	}
}
