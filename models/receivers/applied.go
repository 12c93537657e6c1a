package receivers

import (
	"context"

	"postern/models"
	"postern/models/database"
)

// AppliedReceiver identifies a receiver that postern apply created, and so may prune.
type AppliedReceiver struct {
	SiteID     int64
	Slug       string
	ID         models.ID
	ExternalID string
}

// MarkCreatedByApply adds a new receiver to ListCreatedByApply.
func (s *Store) MarkCreatedByApply(ctx context.Context, id models.ID) error {
	return s.db.WithContext(ctx).Exec(`UPDATE postern.receivers SET created_by_apply = true WHERE id = ?`, id).Error
}

// ListCreatedByApply lists the marked receivers of all sites.
func (s *Store) ListCreatedByApply(ctx context.Context) (applied []AppliedReceiver, err error) {
	err = s.db.WithContext(ctx).Raw(`
		SELECT r.site_id, s.slug, r.id, r.external_id FROM postern.receivers r JOIN postern.sites s ON s.id = r.site_id
		WHERE r.created_by_apply AND r.deleted_at IS NULL ORDER BY s.slug, r.created_at`).Scan(&applied).Error
	return applied, err
}

// IsUpToDate reports, without a query, whether UpdateReceiver would accept input and change nothing in stored.
func (s *Store) IsUpToDate(site models.Site, stored models.Receiver, input models.ReceiverInput) bool {
	before, err := s.decryptDraft(stored)
	after := before
	return err == nil && s.applyAndValidateFields(site, &after, input) == nil && len(listChanges(before, after)) == 0
}

// ListBySite returns the receivers of sites by site ID, oldest first, in two queries.
func (s *Store) ListBySite(ctx context.Context, sites []models.Site) (map[int64][]models.Receiver, error) {
	var siteIDs []int64
	for _, site := range sites {
		siteIDs = append(siteIDs, site.ID)
	}
	var receivers []models.Receiver
	db := s.db.WithContext(ctx)
	if err := db.Order("created_at, id").Find(&receivers, "site_id = ANY (?)", database.ToArray(siteIDs)).Error; err != nil {
		return nil, err
	}
	err := database.LoadReceiverURLs(db, receivers)
	bySiteID := map[int64][]models.Receiver{}
	for _, receiver := range receivers {
		bySiteID[receiver.SiteID] = append(bySiteID[receiver.SiteID], receiver)
	}
	return bySiteID, err
}
