-- Bypasses the limit on a site's filters, which 0.1.0 did not have.
UPDATE postern.receivers r SET filter = replace(@filter, '{n}', numbered.n::text)
FROM (SELECT id, row_number() OVER () AS n FROM postern.receivers WHERE site_id = (SELECT id FROM postern.sites WHERE slug = @site)) numbered
WHERE r.id = numbered.id;

-- The migration from 0.1.0 stores this total too.
UPDATE postern.sites SET filter_cost = postern.get_site_filter_cost(id) WHERE slug = @site;
