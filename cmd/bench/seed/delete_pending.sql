-- Leaves the site's pending events without a delivery, for a backfill.
DELETE FROM postern.queue WHERE site_id = (SELECT id FROM postern.sites WHERE slug = @site);
