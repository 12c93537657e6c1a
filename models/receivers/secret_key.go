package receivers

import (
	"context"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/database"
	"postern/models/idempotency"
)

// reencryptionBatchSize bounds the memory that ChangeSecretKey uses.
const reencryptionBatchSize = 200

// ChangeSecretKey re-encrypts all credentials and URLs under newKey in one transaction, and returns the number
// of receivers. Processes that have the old key, this one included, must then be restarted.
func (s *Store) ChangeSecretKey(ctx context.Context, newKey string) (receiverCount int, err error) {
	newCipher, err := database.NewSecretCipher(newKey)
	if err != nil {
		return 0, err
	}
	err = s.db.Transaction(ctx, func(tx *gorm.DB) error {
		// Edits lock a receiver before the installation. The same order here avoids a deadlock.
		if err := tx.Exec(`LOCK TABLE postern.receivers IN EXCLUSIVE MODE`).Error; err != nil {
			return err
		}
		if err := s.db.SecretCipher.CheckFingerprint(tx.Raw(`SELECT secret_key_fingerprint FROM postern.installation FOR UPDATE`)); err != nil {
			return err
		}
		if receiverCount, err = s.reencryptCredentials(tx, newCipher); err != nil {
			return err
		}
		if err := s.reencryptURLs(tx, newCipher); err != nil {
			return err
		}
		if err := idempotency.DeleteAll(tx); err != nil {
			return err
		}
		return tx.Exec(`UPDATE postern.installation SET secret_key_fingerprint = ?`, newCipher.Fingerprint).Error
	})
	return receiverCount, err
}

func (s *Store) reencryptCredentials(tx *gorm.DB, newCipher *database.SecretCipher) (int, error) {
	return forEachRow(tx.Select("id", "encrypted_credentials"), func(receiver models.Receiver) error {
		decrypted, err := decryptCredentials(s.db.SecretCipher, receiver)
		if err != nil {
			return err
		}
		return tx.Model(&receiver).UpdateColumn("encrypted_credentials", encryptCredentials(newCipher, receiver.ID, decrypted)).Error
	})
}

// reencryptURLs includes earlier URLs and those of deleted receivers.
func (s *Store) reencryptURLs(tx *gorm.DB, newCipher *database.SecretCipher) error {
	_, err := forEachRow(tx, func(row models.EncryptedURL) error {
		fullURL, err := row.ToReference().Decrypt(s.db.SecretCipher, row.ReceiverID)
		if err != nil {
			return err
		}
		return tx.Model(&row).UpdateColumn("ciphertext", models.EncryptURL(newCipher, row.ReceiverID, fullURL)).Error
	})
	return err
}

// forEachRow visits the rows of query in primary key order, and returns their count.
func forEachRow[Row any](query *gorm.DB, visit func(Row) error) (int, error) {
	var batch []Row
	result := query.FindInBatches(&batch, reencryptionBatchSize, func(*gorm.DB, int) error {
		for _, row := range batch {
			if err := visit(row); err != nil {
				return err
			}
		}
		return nil
	})
	return int(result.RowsAffected), result.Error
}
