package database

import (
	"gorm.io/gorm"

	"postern/models"
)

// LoadURLs completes the URL of each item, of which a scan has set only the ID. It ignores db's conditions.
func LoadURLs[Item any](db *gorm.DB, items []Item, getURL func(*Item) *models.ReceiverURL) error {
	if len(items) == 0 {
		return nil
	}
	ids := make([]int32, len(items))
	for i := range items {
		ids[i] = getURL(&items[i]).ID
	}
	var rows []models.EncryptedURL
	err := db.Session(&gorm.Session{NewDB: true}).Raw(`
		SELECT u.id, u.receiver_id, u.origin, u.ciphertext FROM (SELECT DISTINCT unnest(CAST(? AS integer[]))) requested (id),
		LATERAL (SELECT id, receiver_id, origin, ciphertext FROM postern.receiver_urls WHERE id = requested.id OFFSET 0) u`, ToArray(ids)).Scan(&rows).Error
	urls := make(map[int32]models.ReceiverURL, len(rows))
	for _, row := range rows {
		urls[row.ID] = row.ToReference()
	}
	for i := range items {
		url := getURL(&items[i])
		if loaded, found := urls[url.ID]; found {
			*url = loaded
		}
	}
	return err
}

// LoadURL is LoadURLs for one URL.
func LoadURL(db *gorm.DB, url *models.ReceiverURL) error {
	return LoadURLs(db, []*models.ReceiverURL{url}, func(item **models.ReceiverURL) *models.ReceiverURL { return *item })
}

// LoadReceiverURLs is LoadURLs for receivers.
func LoadReceiverURLs(db *gorm.DB, receivers []models.Receiver) error {
	return LoadURLs(db, receivers, func(r *models.Receiver) *models.ReceiverURL { return &r.URL })
}
