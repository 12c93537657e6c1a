package receiver

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// Schema creates the PostgreSQL table in which an [Inbox] stores event IDs. Run
// it at start-up, or copy it into a migration.
const Schema = `
CREATE TABLE IF NOT EXISTS webhook_inbox (
	receiver    text        NOT NULL,
	site        text        NOT NULL,
	id          text        NOT NULL,
	received_at timestamptz NOT NULL DEFAULT now(),
	PRIMARY KEY (receiver, site, id)
)`

// Inbox applies each event's effect once, however often it is delivered.
type Inbox struct {
	// DB is a PostgreSQL database that has the table in [Schema].
	DB *sql.DB
	// Receiver distinguishes the receivers that share DB, since they all get the
	// same event id. It is configured here because X-Deewan-Delivery is unsigned.
	Receiver string
}

// Effect applies an event's changes through tx, which it must leave open.
type Effect func(ctx context.Context, tx *sql.Tx, event Event) error

// Once runs effect in the transaction that stores the event's id, so both
// happen or neither does. An id that is already stored succeeds with no effect.
func (in Inbox) Once(effect Effect) Func {
	return func(ctx context.Context, event Event) error {
		tx, err := in.DB.BeginTx(ctx, nil)
		if err != nil {
			return fmt.Errorf("starting a transaction: %w", err)
		}
		defer func() { _ = tx.Rollback() }()

		isNew, err := in.insertID(ctx, tx, event)
		if err != nil {
			return fmt.Errorf("storing the id: %w", err)
		}
		if !isNew {
			return nil
		}
		if err := effect(ctx, tx, event); err != nil {
			return err
		}
		return tx.Commit()
	}
}

// insertID waits for any open transaction that holds the same id, so a
// concurrent duplicate is acknowledged only after the first has committed.
func (in Inbox) insertID(ctx context.Context, tx *sql.Tx, event Event) (isNew bool, err error) {
	result, err := tx.ExecContext(ctx,
		`INSERT INTO webhook_inbox (receiver, site, id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		in.Receiver, event.Site, event.ID)
	if err != nil {
		return false, err
	}
	rowCount, err := result.RowsAffected()
	return rowCount == 1, err
}

// Prune deletes this receiver's IDs stored before cutoff. A pruned event
// takes effect again if it is resent, so keep ids as long as Postern keeps events.
func (in Inbox) Prune(ctx context.Context, cutoff time.Time) error {
	_, err := in.DB.ExecContext(ctx,
		`DELETE FROM webhook_inbox WHERE receiver = $1 AND received_at < $2`, in.Receiver, cutoff)
	return err
}
