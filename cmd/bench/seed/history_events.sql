INSERT INTO postern.events (site_id, id, name, data, occurred_at, test)
SELECT (SELECT id FROM postern.sites WHERE slug = @site), id, name, '{"entry":"e' || n || '",' || substr(@data, 2), at, false
FROM planned_events;

INSERT INTO postern.dead_letters (site_id, delivery_id, event_id, receiver_id, event, failed_at, attempts, last_status, last_error, cause)
SELECT site_id, id, event_id, receiver_id, name, at, attempts, status, error, cause FROM planned_deliveries WHERE failed;

INSERT INTO postern.hourly_attempts (site_id, receiver_id, hour, succeeded, failed, duration_ms)
SELECT site_id, receiver_id, date_trunc('hour', at), count(*) FILTER (WHERE NOT failed),
       coalesce(sum(attempts) FILTER (WHERE failed), 0), 20 * sum(attempts)
FROM planned_deliveries WHERE at > now() - interval '25 hours' GROUP BY 1, 2, 3;

INSERT INTO postern.health (site_id, receiver_id, last_success_at, last_error, consecutive_failures, unnotified_dead_letter_count)
SELECT site_id, id, now(), '', 0, 0 FROM planned_receivers;
