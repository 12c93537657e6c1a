package catalog

import (
	"context"

	"gorm.io/gorm"

	"postern/models"
)

// The limits of one run of ScanEmittedNames. It descends the index events_by_name once for each name and site.
const (
	sitesPerScan = 1000
	namesPerScan = 5000
	// namesPerSite is below namesPerScan, so that a site that generates a name for every event cannot stop the scan.
	namesPerSite = MaxEntries + maxUncataloguedNames
	// maxUncataloguedNames bounds the stored result.
	maxUncataloguedNames = 200
)

// UncataloguedName is an event name that was emitted, but that the catalog lacks.
type UncataloguedName struct {
	Name string
	// SiteSlug is one site that has such an event.
	SiteSlug string
}

// isUncataloguedSQL is the condition that the catalog lacks the name u.name, and may have it.
const isUncataloguedSQL = `
	NOT postern.is_system_event(u.name) AND u.name <> '` + models.TestEvent + `'
	AND NOT EXISTS (SELECT FROM postern.catalog_entries c WHERE c.name = u.name OFFSET 0)`

// ScanEmittedNames records the uncatalogued names of the next sites, in rotation. It does nothing without a catalog,
// or while another replica is scanning.
func (s *Store) ScanEmittedNames(ctx context.Context) error {
	return s.db.RunJobTransaction(ctx, func(tx *gorm.DB) error {
		var firstSiteID int64
		locked := tx.Raw(`SELECT next_site_id FROM postern.catalog_scan WHERE EXISTS (SELECT FROM postern.catalog_entries) FOR UPDATE SKIP LOCKED`).Scan(&firstSiteID)
		if locked.Error != nil || locked.RowsAffected == 0 {
			return locked.Error
		}
		err := tx.Exec(`
			DELETE FROM postern.uncatalogued_names u
			WHERE NOT (` + isUncataloguedSQL + `)
			   OR NOT EXISTS (SELECT FROM postern.sites s WHERE s.id = u.site_id AND s.deleted_at IS NULL OFFSET 0)
			   OR u.name IS DISTINCT FROM (SELECT e.name FROM postern.events e WHERE e.site_id = u.site_id AND e.name >= u.name ORDER BY e.name LIMIT 1)`).Error
		if err != nil {
			return err
		}
		return tx.Exec(`
			WITH sites AS MATERIALIZED (SELECT id FROM postern.sites WHERE id >= $1 AND deleted_at IS NULL ORDER BY id LIMIT $2),
			emitted AS MATERIALIZED (
				SELECT s.id AS site_id, n.name FROM sites s, LATERAL (
					WITH RECURSIVE names (name) AS (
						SELECT '' COLLATE "C"
						UNION ALL
						SELECT (SELECT e.name FROM postern.events e WHERE e.site_id = s.id AND e.name > names.name ORDER BY e.name LIMIT 1)
						FROM names WHERE name IS NOT NULL)
					SELECT name FROM names WHERE name <> '' LIMIT $3) n
				LIMIT $4),
			recorded AS (
				INSERT INTO postern.uncatalogued_names (name, site_id)
				SELECT name, site_id FROM (SELECT name, min(site_id) AS site_id FROM emitted GROUP BY name) u
				WHERE `+isUncataloguedSQL+` AND NOT EXISTS (SELECT FROM postern.uncatalogued_names r WHERE r.name = u.name OFFSET 0)
				LIMIT (SELECT greatest(0, $5 - count(*)) FROM postern.uncatalogued_names))
			UPDATE postern.catalog_scan SET next_site_id = n.id
			FROM (SELECT CASE WHEN (SELECT count(*) FROM emitted) = $4 THEN (SELECT max(site_id) FROM emitted)
			                  WHEN (SELECT count(*) FROM sites) = $2 THEN (SELECT max(id) + 1 FROM sites)
			                  ELSE 0 END) n (id)
			WHERE next_site_id <> n.id`,
			firstSiteID, sitesPerScan, namesPerSite, namesPerScan, maxUncataloguedNames).Error
	})
}

// ListUncataloguedNames returns what ScanEmittedNames has found and the catalog still lacks.
func (s *Store) ListUncataloguedNames(ctx context.Context) (names []UncataloguedName, err error) {
	err = s.db.WithContext(ctx).Raw(`
		SELECT u.name, s.slug AS site_slug
		FROM postern.uncatalogued_names u, LATERAL (SELECT slug FROM postern.sites WHERE id = u.site_id AND deleted_at IS NULL OFFSET 0) s
		WHERE ` + isUncataloguedSQL + ` ORDER BY u.name`).Scan(&names).Error
	return names, err
}
