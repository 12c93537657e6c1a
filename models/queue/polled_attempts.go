package queue

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"postern/models"
	"postern/models/database"
)

// PolledAttempt is a request that a polling receiver has fetched. Until it is settled, its Outcome has no State.
type PolledAttempt struct {
	Outcome
	ReceiverID        models.ID
	BatchID           *models.ID
	Event             string
	RoundAttemptCount int
}

// StartPolledAttempts stores attempts, which must be acknowledged within timeout.
func (s *Store) StartPolledAttempts(ctx context.Context, attempts []PolledAttempt, timeout time.Duration) error {
	return s.db.ExecJob(ctx, `
		INSERT INTO postern.polled_deliveries (fetched_at, settle_at, receiver_id, delivery_id, lease, site_id,
		                                       round_attempt_count, template_version, batch_id, event, headers)
		SELECT now(), now() + make_interval(secs => $1), receiver_id, delivery_id, lease, site_id,
		       round_attempt_count, template_version, batch_id, event, headers
		FROM unnest($2::uuid[], $3::uuid[], $4::bigint[], $5::bigint[], $6::integer[], $7::integer[], $8::uuid[], $9::text[], $10::text[])
		     a (receiver_id, delivery_id, lease, site_id, round_attempt_count, template_version, batch_id, event, headers)`,
		timeout.Seconds(),
		database.ToColumnArray(attempts, func(a *PolledAttempt) pgtype.UUID { return database.ToPgUUID(a.ReceiverID) }),
		database.ToColumnArray(attempts, func(a *PolledAttempt) pgtype.UUID { return database.ToPgUUID(a.ID) }),
		database.ToColumnArray(attempts, func(a *PolledAttempt) int64 { return a.Lease }),
		database.ToColumnArray(attempts, func(a *PolledAttempt) int64 { return a.SiteID }),
		database.ToColumnArray(attempts, func(a *PolledAttempt) int32 { return int32(a.RoundAttemptCount) }),
		database.ToColumnArray(attempts, func(a *PolledAttempt) int32 { return int32(a.TemplateVersion) }),
		database.ToColumnArray(attempts, func(a *PolledAttempt) pgtype.UUID {
			if a.BatchID == nil {
				return pgtype.UUID{}
			}
			return database.ToPgUUID(*a.BatchID)
		}),
		database.ToColumnArray(attempts, func(a *PolledAttempt) string { return a.Event }),
		database.ToColumnArray(attempts, func(a *PolledAttempt) string { return a.Headers }))
}

const returningPolledAttemptSQL = `
	RETURNING receiver_id, delivery_id, lease, site_id, round_attempt_count, template_version, event, headers,
	          acknowledged_at IS NOT NULL, extract(epoch FROM now() - fetched_at)::float8,
	          coalesce(extract(epoch FROM acknowledged_at - fetched_at), 0)::float8,
	          (SELECT delivery_ids FROM postern.batches b WHERE b.site_id = p.site_id AND b.id = p.batch_id)`

// scanPolledAttempt sets State and Duration only if the attempt was acknowledged.
func scanPolledAttempt(row pgx.CollectableRow) (a PolledAttempt, err error) {
	var (
		isAcknowledged              bool
		ageSeconds, durationSeconds float64
		memberIDs                   []pgtype.UUID
	)
	err = row.Scan((*[16]byte)(&a.ReceiverID), (*[16]byte)(&a.ID), &a.Lease, &a.SiteID, &a.RoundAttemptCount, &a.TemplateVersion,
		&a.Event, &a.Headers, &isAcknowledged, &ageSeconds, &durationSeconds, &memberIDs)
	a.StartedAt, a.Duration = time.Now().Add(-models.SecondsToDuration(ageSeconds)), models.SecondsToDuration(durationSeconds)
	if isAcknowledged {
		a.State = models.Delivered
	}
	for _, id := range memberIDs {
		a.MemberIDs = append(a.MemberIDs, id.Bytes)
	}
	return a, err
}

// AcknowledgePolledAttempts delivers those of ids that the receiver has fetched, and whose attempt has not been
// settled as expired. It ignores the rest. If a delivery's row is locked, the scheduler records it when it settles it.
func (s *Store) AcknowledgePolledAttempts(ctx context.Context, receiverID models.ID, ids []models.DeliveryID) error {
	attempts, err := database.QueryJob(ctx, s.db, scanPolledAttempt, `
		UPDATE postern.polled_deliveries p SET acknowledged_at = now(), settle_at = least(settle_at, now() + interval '250 milliseconds')
		WHERE receiver_id = $1 AND delivery_id = ANY ($2) AND acknowledged_at IS NULL AND NOT is_expired`+returningPolledAttemptSQL,
		receiverID, database.IDArray[models.DeliveryID](ids))
	if err != nil || len(attempts) == 0 {
		return err
	}
	outcomes := make([]Outcome, len(attempts))
	for i := range attempts {
		outcomes[i] = attempts[i].Outcome
	}
	_, err = s.RecordOutcomes(ctx, outcomes)
	return err
}

// TakePolledAttempts returns up to maxCount attempts that were acknowledged or have timed out. Those that are
// not passed to DeletePolledAttempts within five seconds are returned again.
func (s *Store) TakePolledAttempts(ctx context.Context, maxCount int) ([]PolledAttempt, error) {
	return database.QueryJob(ctx, s.db, scanPolledAttempt, `
		UPDATE postern.polled_deliveries p SET is_expired = acknowledged_at IS NULL, settle_at = now() + interval '5 seconds'
		WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM postern.polled_deliveries WHERE settle_at <= now() ORDER BY settle_at LIMIT $1 FOR UPDATE SKIP LOCKED))`+
		returningPolledAttemptSQL, maxCount)
}

// DeletePolledAttempts removes attempts whose outcomes are recorded.
func (s *Store) DeletePolledAttempts(ctx context.Context, attempts []PolledAttempt) error {
	return s.db.ExecJob(ctx, `
		DELETE FROM postern.polled_deliveries WHERE ctid = ANY (ARRAY(
			SELECT p.ctid FROM unnest($1::uuid[], $2::uuid[], $3::bigint[]) a (receiver_id, delivery_id, lease), LATERAL (
				SELECT ctid FROM postern.polled_deliveries
				WHERE receiver_id = a.receiver_id AND delivery_id = a.delivery_id AND lease = a.lease OFFSET 0) p))`,
		database.ToColumnArray(attempts, func(a *PolledAttempt) pgtype.UUID { return database.ToPgUUID(a.ReceiverID) }),
		database.ToColumnArray(attempts, func(a *PolledAttempt) pgtype.UUID { return database.ToPgUUID(a.ID) }),
		database.ToColumnArray(attempts, func(a *PolledAttempt) int64 { return a.Lease }))
}

// RecordPoll stores the time of a receiver's latest poll, to within ten seconds. It stores nothing if a concurrent
// poll or edit holds the lock that it needs, since that restarts the count of days without a poll too.
func (s *Store) RecordPoll(ctx context.Context, receiverID models.ID) error {
	err := s.db.ExecJob(ctx, `
		INSERT INTO postern.receiver_polls (receiver_id, last_polled_at) SELECT $1, now()
		WHERE NOT EXISTS (SELECT FROM postern.receiver_polls WHERE receiver_id = $1 AND last_polled_at > now() - interval '10 seconds')
		ON CONFLICT (receiver_id) DO UPDATE SET last_polled_at = now()`, receiverID)
	if models.IsLockConflict(err) {
		return nil
	}
	return err
}

// ReceiverVersion is a receiver as a waiting poll last read it.
type ReceiverVersion struct {
	ID      models.ID
	Version int
}

// ListPollableReceivers returns those of receivers that may have a delivery to fetch, or have changed.
func (s *Store) ListPollableReceivers(ctx context.Context, receivers []ReceiverVersion) ([]models.ID, error) {
	rows, _ := s.db.Pool.Query(ctx, `SELECT postern.list_pollable_receivers($1, $2)`,
		database.ToColumnArray(receivers, func(r *ReceiverVersion) pgtype.UUID { return database.ToPgUUID(r.ID) }),
		database.ToColumnArray(receivers, func(r *ReceiverVersion) int32 { return int32(r.Version) }))
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (id models.ID, err error) {
		err = row.Scan((*[16]byte)(&id))
		return id, err
	})
}
