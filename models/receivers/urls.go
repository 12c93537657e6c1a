package receivers

import (
	"cmp"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/redact"
)

// GetURLAccess returns the access to URLs of a caller who has role on the site. A manage key counts as an admin.
func (s *Store) GetURLAccess(role models.Role) models.URLAccess {
	return models.NewURLAccess(s.db.SecretCipher, role)
}

// storeURL returns the receiver's row for fullURL, and inserts it if the receiver never had that URL.
// Reusing the row makes earlier deliveries resendable again. The caller has locked the receiver.
func (s *Store) storeURL(tx *gorm.DB, receiverID models.ID, fullURL string) (models.ReceiverURL, error) {
	row := models.EncryptedURL{ReceiverID: receiverID, Origin: cmp.Or(redact.GetOrigin(fullURL), models.PollingOrigin)}
	var candidates []models.EncryptedURL
	if err := tx.Find(&candidates, "receiver_id = ? AND origin = ?", receiverID, row.Origin).Error; err != nil {
		return models.ReceiverURL{}, err
	}
	for _, candidate := range candidates {
		url := candidate.ToReference()
		if decrypted, err := url.Decrypt(s.db.SecretCipher, receiverID); err != nil || decrypted == fullURL {
			return url, err
		}
	}
	row.Ciphertext = models.EncryptURL(s.db.SecretCipher, receiverID, fullURL)
	err := tx.Create(&row).Error
	return row.ToReference(), err
}
