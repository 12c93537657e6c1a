-- Turns the site's pending deliveries into dead letters, for a replay.
WITH pending AS (
    DELETE FROM postern.queue WHERE site_id = (SELECT id FROM postern.sites WHERE slug = @site)
    RETURNING site_id, id, event_id, receiver_id, event, url_id, 'The receiver responded 503 Service Unavailable.' AS error
), failed AS (
    INSERT INTO postern.finished_deliveries (site_id, id, event_id, receiver_id, event, url_id, test, state, attempts, last_status, last_error, cause,
                                             duration_ms, location, excerpt, headers)
    SELECT site_id, id, event_id, receiver_id, event, url_id, false, 'failed', 3, 503, error, 'refused', 20, '', '', '' FROM pending
)
INSERT INTO postern.dead_letters (site_id, delivery_id, event_id, receiver_id, event, failed_at, attempts, last_status, last_error, cause)
SELECT site_id, id, event_id, receiver_id, event, now(), 3, 503, error, 'refused' FROM pending;
