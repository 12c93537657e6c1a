INSERT INTO postern.delivery_attempts (site_id, delivery_id, number, started_at, duration_ms, status, error, location, excerpt, headers)
SELECT site_id, id, generate_series(1, attempts), at, 20, status, error, '', '', 'X-Deewan-Event: ' || name
FROM planned_deliveries WHERE failed;
