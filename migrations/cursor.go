package migrations

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// batchSize bounds the memory of a step. A row has at most a few KiB.
const batchSize = 1000

// forEachBatch reads query through a cursor, so visit may use tx. The cursor does not see visit's changes.
func forEachBatch[Row any](ctx context.Context, tx *sql.Tx, query string, scan func(*sql.Rows, *Row) error, visit func([]Row) error) error {
	if _, err := tx.ExecContext(ctx, `DECLARE batches NO SCROLL CURSOR FOR `+query); err != nil {
		return err
	}
	for {
		// The row type is part of the statement, because pgx caches result descriptions by statement text.
		batch, err := queryRows(ctx, tx, fmt.Sprintf(`FETCH %d FROM batches -- %T`, batchSize, *new(Row)), scan)
		if err != nil {
			return err
		}
		if len(batch) == 0 {
			_, err := tx.ExecContext(ctx, `CLOSE batches`)
			return err
		}
		if err := visit(batch); err != nil {
			return err
		}
	}
}

func queryRows[Row any](ctx context.Context, tx *sql.Tx, query string, scan func(*sql.Rows, *Row) error) (result []Row, err error) {
	rows, err := tx.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		var row Row
		if err := scan(rows, &row); err != nil {
			return nil, err
		}
		result = append(result, row)
	}
	return result, rows.Err()
}
