package queue

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"postern/migrations"
	"postern/models"
	"postern/models/database"
)

// ClaimRequest asks for up to RowLimit of a receiver's due deliveries. It gets none that would bring the
// data of the whole claim past its ByteLimit.
type ClaimRequest struct {
	DueReceiver
	RowLimit, ByteLimit int
}

// Claim is a leased delivery, with what is needed to send it.
type Claim struct {
	ID         models.DeliveryID
	ReceiverID models.ID
	Lease      int64
	// Version and Enabled are the receiver's, as read by the claim.
	Version int
	Enabled bool
	// URL is the one recorded with the delivery. Only its ID is set.
	URL models.ReceiverURL
	// RoundAttemptCount and ExpiredLeaseCount start again at a resend.
	RoundAttemptCount, ExpiredLeaseCount int
	// RoundStart is the number of attempts before this round.
	RoundStart int
	// FilterFailed says that the receiver's filter could not evaluate the event, so the delivery must not be sent.
	FilterFailed bool

	Event        string
	OccurredAt   time.Time
	JobID        string
	Data         []byte
	TraceContext models.TraceContext

	// Batch is set if the request carries a batch. Data is then nil, and ID and Event are those of its first member.
	Batch *ClaimedBatch
}

// Remainder says that a receiver may have more deliveries than a claim returned.
type Remainder struct {
	DueReceiver
	// Delay is how long the receiver's throttle keeps the next claim from succeeding.
	Delay time.Duration
	// RequiredBytes is the size of the next delivery, if it was past the ByteLimit.
	RequiredBytes int
}

// NewLease returns a random lease token.
func NewLease() int64 { return rand.Int64() }

// A claim keeps its rows locked until they have left PostgreSQL. tcp_user_timeout, which only Linux has, rolls
// it back if this process has frozen or vanished and so reads no more of them. The CASE sets it before the function runs.
const claimSQL = `
	SELECT id, receiver_id, due_at, resume_seconds, resume_bytes, version, enabled, url_id, round_attempt_count, expired_lease_count,
	       filter_failed, event, occurred_at, job_id, data, round_start, batch_id, trace_context
	FROM postern.claim_deliveries($1,
		CASE WHEN version() NOT LIKE '%linux%' THEN $2::bigint WHEN set_config('tcp_user_timeout', '8s', true) <> '' THEN $2 END,
		$3, $4, $5, $6, $7)`

// ClaimDeliveries leases due deliveries. Each claim must be passed to RecordOutcomes, or its delivery is
// claimed again when the lease expires.
func (s *Store) ClaimDeliveries(ctx context.Context, requests []ClaimRequest) ([]Claim, []Remainder, error) {
	return s.claim(ctx, database.NewTimedBatch(ctx), requests, false)
}

// ClaimForPoll is ClaimDeliveries for a polling receiver, which that leaves out while it is enabled.
func (s *Store) ClaimForPoll(ctx context.Context, request ClaimRequest) ([]Claim, error) {
	claims, _, err := s.claim(ctx, database.NewTimedBatch(ctx), []ClaimRequest{request}, true)
	return claims, err
}

// RecordAndClaim is RecordOutcomes followed by ClaimDeliveries, in one round trip and one transaction. So no
// claim is returned before the outcomes are committed.
//
// The outcomes must be Delivered. Any other may leave its row in the queue, and find_queue_head, which looks for
// rows before its checkpoint among committed transactions, could pass over that row.
func (s *Store) RecordAndClaim(ctx context.Context, outcomes []Outcome, requests []ClaimRequest) ([]RecordResult, []Claim, []Remainder, error) {
	batch := database.NewTimedBatch(ctx)
	getResults := queueOutcomes(batch, outcomes)
	claims, remainders, err := s.claim(ctx, batch, requests, false)
	if err != nil {
		return nil, nil, nil, err
	}
	return getResults(), claims, remainders, nil
}

// claim adds the claim to batch, and sends that.
func (s *Store) claim(ctx context.Context, batch *pgx.Batch, requests []ClaimRequest, isPoll bool) (claims []Claim, remainders []Remainder, err error) {
	claim := Claim{Lease: NewLease()}
	batch.Queue(claimSQL, migrations.Version, claim.Lease,
		database.ToColumnArray(requests, func(r *ClaimRequest) pgtype.UUID { return database.ToPgUUID(r.ReceiverID) }),
		database.ToColumnArray(requests, func(r *ClaimRequest) time.Time { return r.MinDueAt }),
		database.ToColumnArray(requests, func(r *ClaimRequest) int32 { return int32(r.RowLimit) }),
		database.ToColumnArray(requests, func(r *ClaimRequest) int64 { return int64(r.ByteLimit) }),
		isPoll,
	).Query(func(rows pgx.Rows) error {
		var (
			id, receiverID, batchID pgtype.UUID
			previousData            []byte
			indexByBatch            = map[models.ID]int{}
			jobID                   pgtype.Text
			remainder               Remainder
			resumeSeconds           float64
		)
		_, err := pgx.ForEachRow(rows, []any{
			&id, &receiverID, &remainder.MinDueAt, &resumeSeconds, &remainder.RequiredBytes,
			&claim.Version, &claim.Enabled, &claim.URL.ID, &claim.RoundAttemptCount, &claim.ExpiredLeaseCount,
			&claim.FilterFailed, &claim.Event, &claim.OccurredAt, &jobID, &claim.Data, &claim.RoundStart, &batchID, (*[]byte)(&claim.TraceContext),
		}, func() error {
			if !id.Valid {
				remainder.ReceiverID, remainder.Delay = receiverID.Bytes, models.SecondsToDuration(resumeSeconds)
				remainders = append(remainders, remainder)
				return nil
			}
			claim.ID, claim.ReceiverID, claim.JobID = id.Bytes, receiverID.Bytes, jobID.String
			if claim.Data == nil {
				claim.Data = previousData
			}
			if previousData = claim.Data; batchID.Valid {
				claims = appendMember(claims, indexByBatch, batchID.Bytes, claim)
			} else {
				claims = append(claims, claim)
			}
			return nil
		})
		return err
	})
	if err := s.db.SendPreparedBatch(ctx, batch); err != nil {
		return nil, nil, err
	}
	return claims, remainders, nil
}
