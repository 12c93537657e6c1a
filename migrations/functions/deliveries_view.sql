-- A replaced view keeps its grants, but can gain columns only at the end.
CREATE OR REPLACE VIEW postern.deliveries AS
    SELECT site_id, id, event_id, receiver_id, event, url_id, test, 'pending' AS state, attempts, last_status, last_error, last_error_code,
           NULL AS cause,
           CASE WHEN lease IS NULL THEN greatest(due_at, locked_until) ELSE due_at END AS next_attempt_at,
           lease IS NOT NULL AND locked_until > now() AS sending, false AS erased, batch_id
    FROM postern.queue
    UNION ALL
    SELECT site_id, id, event_id, receiver_id, event, url_id, test, state, attempts, last_status, last_error, last_error_code,
           cause, NULL, false, erased, batch_id
    FROM postern.finished_deliveries;
