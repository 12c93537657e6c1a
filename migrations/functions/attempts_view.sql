CREATE OR REPLACE VIEW postern.attempts AS
    SELECT site_id, delivery_id, started_at, duration_ms, number, status, error, error_code, location, excerpt, headers,
           queue_ms, timings, response_headers, template_version, batch_id
    FROM postern.delivery_attempts
    UNION ALL
    SELECT site_id, id, started_at, duration_ms, attempts, last_status, last_error, last_error_code, location, excerpt, headers,
           queue_ms, timings, response_headers, template_version, batch_id
    FROM postern.finished_deliveries WHERE started_at IS NOT NULL;
