package audit

import (
	"context"

	"postern/models"
)

// HasEntry reports whether actor has ever performed action on site.
func (s *Store) HasEntry(ctx context.Context, site models.Site, actor models.Actor, action string) (exists bool, err error) {
	entries := s.db.WithContext(ctx).Model(&AuditEntry{}).Select("1").Where(&AuditEntry{SiteID: site.ID, Actor: actor, Action: action})
	err = s.db.WithContext(ctx).Raw(`SELECT EXISTS (?)`, entries).Scan(&exists).Error
	return exists, err
}
