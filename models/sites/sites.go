package sites

import (
	"cmp"
	"context"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"postern/models"
	"postern/models/audit"
	"postern/models/auth"
	"postern/models/database"
	"postern/models/receivers"
)

// CreateSite adds a site.
func (s *Store) CreateSite(ctx context.Context, by models.Actor, slug string) (models.Site, error) {
	return s.CreateSiteWithInput(ctx, by, slug, models.SiteInput{})
}

// CreateSiteWithInput adds a site with a name, metadata or limits.
func (s *Store) CreateSiteWithInput(ctx context.Context, by models.Actor, slug string, input models.SiteInput) (models.Site, error) {
	site := models.Site{Slug: models.NormalizeSlug(slug)}
	var slugErr error
	if !models.SlugPattern.MatchString(site.Slug) {
		slugErr = models.InvalidField("slug", "invalid_slug", "A slug is 1 to 63 letters (a to z, A to Z), digits, \"-\" or \"_\", and starts with a letter or digit.")
	}
	if err := models.JoinErrors(slugErr, site.ApplyInput(input)); err != nil {
		return models.Site{}, err
	}
	err := s.db.Transaction(ctx, func(tx *gorm.DB) error {
		inserted := tx.Clauses(clause.OnConflict{DoNothing: true}).Create(&site)
		if inserted.Error != nil {
			return inserted.Error
		}
		if inserted.RowsAffected == 0 {
			return explainDuplicate(tx, site.Slug)
		}
		return audit.Record(tx, site, by, "site.created", site.Slug, "")
	})
	return site, err
}

func explainDuplicate(tx *gorm.DB, slug string) error {
	existing, err := findIgnoringCase(tx, slug)
	if err != nil {
		return err
	}
	if existing.Slug != slug {
		return models.InvalidField("slug", "slug_differs_only_in_case", "The slug %s differs only in case from that of the site %s. Choose another slug.", slug, existing.Slug)
	}
	return models.NewError(models.Conflict, "site_exists", "The site %s exists already.", slug).WithField("slug")
}

// GetSite finds a site by its exact slug. Its error may name another site, so the caller must have access to all.
func (s *Store) GetSite(ctx context.Context, slug string) (models.Site, error) {
	if slug = models.NormalizeSlug(slug); !models.IsSlug(slug) {
		return models.Site{}, models.NewNotFoundError("site")
	}
	site, err := findIgnoringCase(s.db.WithContext(ctx), slug)
	if err = cmp.Or(err, site.CheckSlugCase(slug)); err != nil {
		return models.Site{}, err
	}
	return site, nil
}

func findIgnoringCase(db *gorm.DB, slug string) (site models.Site, err error) {
	found := db.Find(&site, "lower(slug) = ?", strings.ToLower(slug))
	return site, database.OrIfNoRows(found, models.NewError(models.NotFound, "slug_not_found", "There is no such site: %s.", slug))
}

// ListSites lists the sites whose slug or name contains search, ignoring case. It omits the reserved site.
func (s *Store) ListSites(ctx context.Context, search string, paging models.Paging) (models.Page[models.Site], error) {
	query := s.db.WithContext(ctx).Scopes(auth.MatchSites(search)).Where("slug <> ?", models.OperatorSlug)
	return database.FindPage(query, paging,
		database.SortKey[models.Site]{NumberColumn: "id", GetCursor: func(site models.Site) models.Cursor { return models.Cursor{Number: site.ID} }})
}

// ListSitesBySlug lists the sites that have one of slugs, letter case included.
func (s *Store) ListSitesBySlug(ctx context.Context, slugs []string) (sites []models.Site, err error) {
	err = s.db.WithContext(ctx).Find(&sites, "slug = ANY (?)", database.ToArray(slugs)).Error
	return sites, err
}

// DeleteSite soft-deletes a site and frees its slug. Pruning then removes its rows.
func (s *Store) DeleteSite(ctx context.Context, site models.Site) error {
	if site.IsOperator() {
		return models.NewError(models.Conflict, "operator_site_permanent", "The site %s is reserved, and cannot be deleted.", site.Slug)
	}
	defer s.auth.InvalidateKeyCache()
	return s.db.Transaction(ctx, func(tx *gorm.DB) error {
		if err := tx.Delete(&site).Error; err != nil {
			return err
		}
		return receivers.DeleteAll(tx, site)
	})
}
