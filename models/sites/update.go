package sites

import (
	"context"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"postern/models"
	"postern/models/audit"
	"postern/models/database"
)

// PutSite creates the site slug unless it exists, and then sets the fields that input gives. Of concurrent calls
// for a new slug, one reports isCreated.
func (s *Store) PutSite(ctx context.Context, by models.Actor, slug string, input models.SiteInput) (site models.Site, isCreated bool, err error) {
	if site, err = s.GetSite(ctx, slug); models.IsKind(err, models.NotFound) {
		if site, err = s.CreateSiteWithInput(ctx, by, slug, input); !models.IsKind(err, models.Conflict) {
			return site, err == nil, err
		}
		site, err = s.GetSite(ctx, slug)
	}
	if err == nil {
		site, err = s.UpdateSite(ctx, site, by, input)
	}
	return site, false, err
}

// UpdateSite sets the fields that input gives. If none changes, nothing is written or audited. Other replicas
// apply a new max_events_per_second within a second.
func (s *Store) UpdateSite(ctx context.Context, site models.Site, by models.Actor, input models.SiteInput) (models.Site, error) {
	var changes []audit.AuditChange
	err := s.db.Transaction(ctx, func(tx *gorm.DB) error {
		if err := tx.Clauses(clause.Locking{Strength: "NO KEY UPDATE"}).Take(&site).Error; err != nil {
			return database.OrNotFound(err, "site")
		}
		before := site
		if err := site.ApplyInput(input); err != nil {
			return err
		}
		if changes = listChanges(before, site); len(changes) == 0 {
			return nil
		}
		if err := tx.Save(&site).Error; err != nil {
			return err
		}
		return audit.Record(tx, site, by, "site.updated", site.Slug, strings.Join(audit.ListFieldNames(changes), ", "), changes...)
	})
	if err == nil && len(changes) > 0 {
		database.RunAfterCommit(ctx, s.auth.InvalidateKeyCache)
	}
	return site, err
}

// IsUpToDate reports, without a query, whether UpdateSite would accept input and change nothing in stored.
func IsUpToDate(stored models.Site, input models.SiteInput) bool {
	updated := stored
	return updated.ApplyInput(input) == nil && len(listChanges(stored, updated)) == 0
}

// listChanges masks the metadata, which is the operator's: the site's members and guests read the audit.
func listChanges(a, b models.Site) []audit.AuditChange {
	return audit.FilterChanged(
		audit.Compare("name", a.Name, b.Name),
		audit.CompareRedacted("metadata", models.Masked, models.Masked, a.Metadata != b.Metadata),
		audit.Compare("max_receivers", a.MaxReceivers, b.MaxReceivers),
		audit.Compare("max_events_per_second", a.MaxEventsPerSecond, b.MaxEventsPerSecond),
	)
}
