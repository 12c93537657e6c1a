INSERT INTO postern.finished_deliveries (site_id, id, event_id, receiver_id, event, url_id, test, state, attempts, last_status, last_error, cause,
                             started_at, duration_ms, location, excerpt, headers)
SELECT site_id, id, event_id, receiver_id, name, url_id, false, CASE WHEN failed THEN 'failed' ELSE 'delivered' END,
       attempts, status, error, cause, CASE WHEN NOT failed THEN at END, 20, '', '',
       format(E'X-Deewan-Event: %s\nX-Deewan-Delivery: %s\nX-Deewan-Signature: sha256=%s\n', name, receiver_id, repeat('0', 64))
FROM planned_deliveries;
