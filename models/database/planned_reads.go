package database

import (
	"context"

	"gorm.io/gorm"
)

// RunPlannedRead runs a read of a page or an API call under jobSettingsSQL, so that statements which follow its
// rules do not depend on statistics. It is never part of a deferred transaction.
func (db *DB) RunPlannedRead(ctx context.Context, read func(tx *gorm.DB) error) error {
	return db.orm.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		if err := tx.Exec(jobSettingsSQL).Error; err != nil {
			return err
		}
		return read(tx)
	})
}
