-- For the site's newest receiver, a delivery of every event that has failed once and is due in a day.
INSERT INTO postern.queue (site_id, id, event_id, receiver_id, event, url_id, data_bytes, test, due_at, wake_at, attempts, round_attempt_count)
SELECT e.site_id, postern.last_delivery_id(e.id), e.id, r.id, e.name, r.url_id, octet_length(e.data), false, now() + '1 day', now() + '1 day', 1, 1
FROM postern.events e JOIN (
    SELECT * FROM postern.receivers WHERE site_id = (SELECT id FROM postern.sites WHERE slug = @site) ORDER BY created_at DESC LIMIT 1
) r USING (site_id);
