package main

import (
	"context"
	"database/sql"
	"errors"

	"postern/web/receiver"
)

const schema = `
CREATE TABLE IF NOT EXISTS search_index (id text PRIMARY KEY, words tsvector NOT NULL);
CREATE INDEX IF NOT EXISTS search_index_words ON search_index USING gin (words)`

// Writers are serialised, and query the CMS only while they hold the lock, so that a stale read never overwrites a
// newer one. Searches are not blocked.
const lockIndexSQL = `LOCK TABLE search_index IN EXCLUSIVE MODE`

type index struct {
	db  *sql.DB
	cms cms
}

func openIndex(ctx context.Context, db *sql.DB, source cms) (index, error) {
	_, err := db.ExecContext(ctx, receiver.Schema+";"+schema)
	return index{db: db, cms: source}, err
}

// refresh upserts the entries that are public now and deletes the others.
func (idx index) refresh(ctx context.Context, tx *sql.Tx, ids []string) error {
	if _, err := tx.ExecContext(ctx, lockIndexSQL); err != nil {
		return err
	}
	for _, id := range ids {
		e, err := idx.cms.getEntry(ctx, id)
		switch {
		case errors.Is(err, errEntryNotFound):
			err = deleteEntry(ctx, tx, id)
		case err == nil:
			err = upsertEntry(ctx, tx, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rebuild reindexes every entry, which repairs missed events. Searches see the old index until the transaction commits.
func (idx index) rebuild(ctx context.Context) error {
	tx, err := idx.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()

	if _, err := tx.ExecContext(ctx, lockIndexSQL+"; DELETE FROM search_index"); err != nil {
		return err
	}
	entries, err := idx.cms.listEntries(ctx)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if err := upsertEntry(ctx, tx, e); err != nil {
			return err
		}
	}
	return tx.Commit()
}

func upsertEntry(ctx context.Context, tx *sql.Tx, e entry) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO search_index (id, words) VALUES ($1, to_tsvector('simple', $2))
		ON CONFLICT (id) DO UPDATE SET words = excluded.words`, e.ID, e.Text)
	return err
}

func deleteEntry(ctx context.Context, tx *sql.Tx, id string) error {
	_, err := tx.ExecContext(ctx, `DELETE FROM search_index WHERE id = $1`, id)
	return err
}

// search returns the ids of up to 100 matching entries, as a JSON array.
func (idx index) search(ctx context.Context, query string) (ids []byte, err error) {
	err = idx.db.QueryRowContext(ctx, `
		SELECT to_json(ARRAY(
			SELECT id FROM search_index WHERE words @@ websearch_to_tsquery('simple', $1)
			ORDER BY id LIMIT 100))`, query).Scan(&ids)
	return ids, err
}
