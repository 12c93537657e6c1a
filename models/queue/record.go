package queue

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"postern/models"
	"postern/models/database"
)

// Released is the State of an Outcome that returns its delivery to the queue unsent, using no attempt.
const Released models.State = "released"

// Outcome is the result of a claim.
type Outcome struct {
	SiteID int64
	ID     models.DeliveryID
	Lease  int64
	State  models.State
	// MemberIDs is set for a batch, all of whose members share the outcome.
	MemberIDs []models.DeliveryID
	// Wait is how long a pending or released delivery waits before it can be claimed again.
	Wait  time.Duration
	Cause models.Cause
	// Error is English text, and ErrorCode identifies it in any language.
	Error, ErrorCode string

	// StartedAt is zero if no attempt was made, and the fields after it are then empty.
	StartedAt time.Time
	Duration  time.Duration
	Status    int
	Location  string
	Excerpt   string
	Headers   string
	// Timings is from models.PhaseDurations.Encode, and ResponseHeaders from models.EncodeResponseHeaders.
	Timings, ResponseHeaders []byte
	// TemplateVersion is that of the receiver, or 0 under a contract without a template.
	TemplateVersion int
	// Rejected is the request that preceded this attempt under the same lease, if there was one.
	Rejected *RejectedAttempt
}

// RecordResult says what RecordOutcomes did with an outcome.
type RecordResult int

// The results of recording.
const (
	// Recorded also covers a repeat, and an outcome other than Failed whose lease has changed.
	Recorded RecordResult = iota
	// RowLocked means that another transaction has locked the delivery. Record the outcome again later.
	RowLocked
	// Superseded means that a Failed outcome did not end its delivery, because of a resend or a newer lease.
	Superseded
)

// RecordOutcomes writes outcomes in one statement, and returns a result for each. It ignores those whose
// lease has changed, so it is safe to repeat.
func (s *Store) RecordOutcomes(ctx context.Context, outcomes []Outcome) ([]RecordResult, error) {
	batch := database.NewTimedBatch(ctx)
	getResults := queueOutcomes(batch, outcomes)
	if err := s.db.Pool.SendBatch(ctx, batch).Close(); err != nil {
		return nil, err
	}
	return getResults(), nil
}

// queueOutcomes adds the statements of RecordOutcomes to batch. Call getResults once batch has succeeded.
func queueOutcomes(batch *pgx.Batch, requestOutcomes []Outcome) (getResults func() []RecordResult) {
	var lockedIndexes, supersededIndexes []int32
	outcomes := expandBatches(requestOutcomes)
	onCommit := queueRejectedAttempts(batch, outcomes)
	batch.Queue(`
		SELECT locked_indexes, superseded_indexes FROM postern.record_outcomes($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)`,
		database.ToColumnArray(outcomes, func(o *Outcome) int64 { return o.SiteID }),
		database.ToColumnArray(outcomes, func(o *Outcome) pgtype.UUID { return database.ToPgUUID(o.ID) }),
		database.ToColumnArray(outcomes, func(o *Outcome) int64 { return o.Lease }),
		database.ToColumnArray(outcomes, func(o *Outcome) string { return string(o.State) }),
		database.ToColumnArray(outcomes, func(o *Outcome) float64 { return o.Wait.Seconds() }),
		database.ToColumnArray(outcomes, func(o *Outcome) pgtype.Text { return database.OptionalText(string(o.Cause)) }),
		database.ToColumnArray(outcomes, func(o *Outcome) pgtype.Text { return database.OptionalText(o.Error) }),
		database.ToColumnArray(outcomes, func(o *Outcome) pgtype.Text { return database.OptionalText(o.ErrorCode) }),
		database.ToColumnArray(outcomes, func(o *Outcome) pgtype.Int4 { return pgtype.Int4{Int32: int32(o.Status), Valid: o.Status != 0} }),
		// An age, not a time, so that the history is on the database's clock.
		database.ToColumnArray(outcomes, func(o *Outcome) pgtype.Float8 {
			return pgtype.Float8{Float64: time.Since(o.StartedAt).Seconds(), Valid: !o.StartedAt.IsZero()}
		}),
		database.ToColumnArray(outcomes, func(o *Outcome) float64 { return float64(o.Duration.Microseconds()) / 1000 }),
		database.ToColumnArray(outcomes, func(o *Outcome) string { return o.Location }),
		database.ToColumnArray(outcomes, func(o *Outcome) string { return o.Excerpt }),
		database.ToColumnArray(outcomes, func(o *Outcome) string { return o.Headers }),
		database.ToColumnArray(outcomes, func(o *Outcome) []byte { return o.Timings }),
		database.ToColumnArray(outcomes, func(o *Outcome) []byte { return o.ResponseHeaders }),
		listTemplateVersions(outcomes),
	).QueryRow(func(row pgx.Row) error { return row.Scan(&lockedIndexes, &supersededIndexes) })
	return func() []RecordResult {
		onCommit()
		results := make([]RecordResult, len(outcomes))
		for _, index := range lockedIndexes {
			results[index-1] = RowLocked
		}
		for _, index := range supersededIndexes {
			results[index-1] = Superseded
		}
		return mergeBatchResults(requestOutcomes, results)
	}
}

// listTemplateVersions returns nil, which is sent as NULL, if no outcome has a template.
func listTemplateVersions(outcomes []Outcome) (versions []pgtype.Int4) {
	for i := range outcomes {
		if version := outcomes[i].TemplateVersion; version != 0 {
			if versions == nil {
				versions = make([]pgtype.Int4, len(outcomes))
			}
			versions[i] = pgtype.Int4{Int32: int32(version), Valid: true}
		}
	}
	return versions
}

// Vacuum removes finished deliveries from the queue's indexes. Autovacuum runs once a minute, by when a scan
// of the queue would pass over half a million dead entries.
func (s *Store) Vacuum(ctx context.Context) error {
	_, err := s.db.Pool.Exec(ctx, `VACUUM (SKIP_LOCKED, INDEX_CLEANUP ON) postern.queue`)
	return err
}
