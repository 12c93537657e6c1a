package migrations

import (
	"bytes"
	"context"
	"database/sql"
	"errors"

	"postern/models"
	"postern/models/redact"
)

const collectURLsSQL = `
	SET LOCAL jit = off;
	INSERT INTO postern.clear_urls (receiver_id, url)
	SELECT receiver_id, url FROM (
		SELECT id AS receiver_id, url FROM postern.receivers
		UNION SELECT DISTINCT receiver_id, url FROM postern.queue
		UNION SELECT DISTINCT receiver_id, url FROM postern.finished_deliveries
		UNION SELECT DISTINCT receiver_id, url FROM postern.recoveries) urls
	WHERE receiver_id IN (SELECT id FROM postern.receivers)`

// encryptURLs is the step of migration 8. It fills receiver_urls, and redacts the texts that repeat a URL.
func encryptURLs(ctx context.Context, tx *sql.Tx, key SecretKey) error {
	if err := checkSecretKey(ctx, tx, key); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, collectURLsSQL); err != nil {
		return err
	}
	type clearURL struct {
		id         int32
		receiverID models.ID
		url        string
	}
	scan := func(rows *sql.Rows, u *clearURL) error { return rows.Scan(&u.id, &u.receiverID, &u.url) }
	err := forEachBatch(ctx, tx, `SELECT id, receiver_id, url FROM postern.clear_urls`, scan, func(batch []clearURL) error {
		var ids []int32
		var receiverIDs, origins []string
		var ciphertexts [][]byte
		for _, u := range batch {
			ids, receiverIDs = append(ids, u.id), append(receiverIDs, u.receiverID.String())
			origins, ciphertexts = append(origins, redact.GetOrigin(u.url)), append(ciphertexts, models.EncryptURL(key.Cipher, u.receiverID, u.url))
		}
		_, err := tx.ExecContext(ctx, `
			INSERT INTO postern.receiver_urls (id, receiver_id, origin, ciphertext)
			SELECT unnest($1::integer[]), unnest($2::text[])::uuid, unnest($3::text[]), unnest($4::bytea[])`, ids, receiverIDs, origins, ciphertexts)
		return err
	})
	if err != nil {
		return err
	}
	return redactStoredTexts(ctx, tx)
}

// checkSecretKey accepts any key for a new database, which has no fingerprint yet.
func checkSecretKey(ctx context.Context, tx *sql.Tx, key SecretKey) error {
	var fingerprint []byte
	err := tx.QueryRowContext(ctx, `SELECT secret_key_fingerprint FROM postern.installation FOR SHARE`).Scan(&fingerprint)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil
	case err == nil && !bytes.Equal(fingerprint, key.Fingerprint):
		return models.ErrWrongSecretKey
	}
	return err
}
