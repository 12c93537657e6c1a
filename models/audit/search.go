package audit

import (
	"context"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"postern/models"
	"postern/models/database"
)

// EntryFilter selects audit entries. A zero field adds no condition.
type EntryFilter struct {
	// Resource is the part of the action before the dot.
	Resource string
	// Actor and Subject match any part, in either letter case. Subject also matches the subject's name.
	Actor, Subject string
	// Until is not included.
	Since, Until time.Time
	// IsForGuest leaves out the entries about accessResources, and ignores Actor, which would reveal members' addresses.
	IsForGuest bool
}

// accessResources are the prefixes of the actions that concern keys, members and guests.
var accessResources = []string{"key", "member", "invitation", "portal_link", "sign_in"}

// IsAccessResource reports whether guests may not see the entries about resource.
func IsAccessResource(resource string) bool { return slices.Contains(accessResources, resource) }

// ListEntries lists what was changed on a site.
func (s *Store) ListEntries(ctx context.Context, site models.Site, paging models.Paging) (models.Page[AuditEntry], error) {
	return s.SearchEntries(ctx, site, EntryFilter{}, paging)
}

// SearchEntries lists a site's entries that match filter, newest first.
func (s *Store) SearchEntries(ctx context.Context, site models.Site, filter EntryFilter, paging models.Paging) (models.Page[AuditEntry], error) {
	if err := models.CheckPeriod(filter.Since, filter.Until); err != nil {
		return models.Page[AuditEntry]{}, err
	}
	return database.FindPage(filter.applyConditions(s.db.WithContext(ctx).Where("site_id = ?", site.ID)), paging,
		database.SortKey[AuditEntry]{NumberColumn: "id", GetCursor: func(e AuditEntry) models.Cursor { return models.Cursor{Number: e.ID} }})
}

func (f EntryFilter) applyConditions(query *gorm.DB) *gorm.DB {
	if f.IsForGuest {
		query = query.Where("split_part(action, '.', 1) NOT IN ?", accessResources)
	} else if actor := strings.TrimSpace(f.Actor); actor != "" {
		query = query.Where("strpos(lower(actor), lower(?)) > 0", actor)
	}
	if resource := models.NormalizeEnum(f.Resource); resource != "" {
		query = query.Where("split_part(action, '.', 1) = ?", resource)
	}
	if subject := strings.TrimSpace(f.Subject); subject != "" {
		query = query.Where("strpos(lower(subject || ' ' || subject_name), lower(?)) > 0", subject)
	}
	if !f.Since.IsZero() {
		query = query.Where("created_at >= ?", f.Since)
	}
	if !f.Until.IsZero() {
		query = query.Where("created_at < ?", f.Until)
	}
	return query
}
