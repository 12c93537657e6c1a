package database

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// isDirectKey is set in a connection's custom data by setUpSession.
const isDirectKey = "is_direct"

// IsDirect reports whether conn has a session of its own, which it does not behind a pooler.
func IsDirect(conn *pgx.Conn) bool { return conn.PgConn().CustomData()[isDirectKey] == true }

// SendPreparedBatch runs batch. On a direct connection its statements stay prepared, which saves parsing and planning
// them: a sixth of PostgreSQL's work for one delivery. They must be constants whose plans do not depend on the arguments.
func (db *DB) SendPreparedBatch(ctx context.Context, batch *pgx.Batch) error {
	conn, err := db.Pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	if IsDirect(conn.Conn()) {
		for _, query := range batch.QueuedQueries {
			if _, err := conn.Conn().Prepare(ctx, query.SQL, query.SQL); err != nil {
				return err
			}
		}
	}
	return conn.SendBatch(ctx, batch).Close()
}
