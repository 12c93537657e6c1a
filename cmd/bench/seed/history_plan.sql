-- The plan of a history: events spread over 29 days, each for all of the site's receivers.
-- The first name is the most frequent, and the last is given to one event in 10,000.
CREATE UNLOGGED TABLE planned_events AS
SELECT n, at, postern.new_event_id((date_part('epoch', at) * 1e6)::bigint) AS id,
       (@names::text[])[CASE WHEN n % 10000 = 1 THEN 5 ELSE greatest(1, n % 7 - 2) END] AS name
FROM generate_series(1, @count::integer) n,
     LATERAL (SELECT now() - interval '29 days' * (1 - n::float8 / @count::integer)) moment (at);

CREATE UNLOGGED TABLE planned_receivers AS
SELECT site_id, id, url_id, row_number() OVER (ORDER BY created_at) AS number FROM postern.receivers
WHERE deleted_at IS NULL AND site_id = (SELECT id FROM postern.sites WHERE slug = @site);

ANALYZE planned_events, planned_receivers;

-- The first receiver fails one delivery in 20, after three attempts, and the others about one in 1,000.
-- OFFSET 0 keeps events the outer loop, so that rows are stored in the order of time.
CREATE VIEW planned_deliveries AS
SELECT r.site_id, postern.delivery_id(e.id, r.number) AS id, e.id AS event_id, r.id AS receiver_id, e.name, r.url_id, e.at, r.failed,
       CASE WHEN r.failed THEN 3 ELSE 1 END AS attempts,
       CASE WHEN r.failed THEN 503 ELSE 204 END AS status,
       CASE WHEN r.failed THEN 'The receiver responded 503 Service Unavailable.' END AS error,
       CASE WHEN r.failed THEN 'refused' END AS cause
FROM planned_events e,
     LATERAL (SELECT *, e.n % CASE WHEN number = 1 THEN 20 ELSE 997 END = number AS failed FROM planned_receivers OFFSET 0) r;
