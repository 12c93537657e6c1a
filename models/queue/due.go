package queue

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"postern/migrations"
	"postern/models"
)

// DueReceiver is a receiver with claimable deliveries, none of which is due before MinDueAt.
type DueReceiver struct {
	ReceiverID models.ID
	MinDueAt   time.Time
}

// PollCursor marks what a poll has seen: a PostgreSQL snapshot, and the time on the database's clock.
type PollCursor struct {
	snapshot pgtype.Text
	polledAt pgtype.Timestamptz
}

// IsZero reports whether the cursor comes from no poll.
func (c PollCursor) IsZero() bool { return !c.snapshot.Valid }

// PollDueReceivers returns the receivers whose deliveries have become claimable since the poll that returned
// cursor. The zero cursor finds none, so the first poll must be followed by ListDueReceivers.
func (s *Store) PollDueReceivers(ctx context.Context, cursor PollCursor) (dueReceivers []DueReceiver, next PollCursor, err error) {
	var (
		receiverIDs      []pgtype.UUID
		minDueAts        []time.Time
		minSchemaVersion int
	)
	err = s.db.Pool.QueryRow(ctx, `
		SELECT snapshot, polled_at, receiver_ids, min_due_ats, min_schema_version FROM postern.poll_due_receivers($1, $2)`,
		cursor.snapshot, cursor.polledAt).Scan(&next.snapshot, &next.polledAt, &receiverIDs, &minDueAts, &minSchemaVersion)
	if err != nil {
		return nil, PollCursor{}, err
	}
	for i, id := range receiverIDs {
		dueReceivers = append(dueReceivers, DueReceiver{id.Bytes, minDueAts[i]})
	}
	return dueReceivers, next, migrations.CheckVersion(minSchemaVersion)
}

// ListDueReceivers scans the queue for every receiver that has a claimable delivery.
func (s *Store) ListDueReceivers(ctx context.Context) ([]DueReceiver, error) {
	rows, _ := s.db.Pool.Query(ctx, `SELECT receiver, min_due_at FROM postern.list_due_receivers()`)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (due DueReceiver, err error) {
		err = row.Scan((*[16]byte)(&due.ReceiverID), &due.MinDueAt)
		return due, err
	})
}
