-- Adds benchmark.delivery_count deliveries to the schema of 0.1.0: 1,000 receivers, 5 deliveries of each 1 KB event.
-- One delivery in 50 failed after 3 attempts. Every response has a body, and one in 10 repeats the URL.
-- One system event makes the migration rewrite the table events too.
INSERT INTO postern.receivers (
    id, site_id, version, url, contract, description, events, filter, enabled, disabled_reason, paused, ordered,
    rate_per_second, disable_after_days, timeout_seconds, max_in_flight, retry_preset, retry_attempts, retry_base_seconds,
    retry_cap_seconds, headers, secret_staged, updated_by, created_at, updated_at)
SELECT md5(n::text)::uuid, 1, 1, format('https://receiver.test/hooks/%s?sig=%s', md5(n::text), n + 1000), 'standard', '', '[]', '', true, '',
       false, false, 0, 0, 10, 64, 'default', 0, 0, 0, '{}', false, '', now(), now()
FROM generate_series(0, 999) n;

CREATE TEMPORARY TABLE planned_events AS
SELECT n, postern.new_event_id(1700000000000000 + n * 1000::bigint) AS id
FROM generate_series(0, current_setting('benchmark.delivery_count')::integer / 5) n;
INSERT INTO postern.events (site_id, id, occurred_at, test, name, data)
SELECT 1, id, now(), false, 'benchmark', format('{"text":"%s"}', repeat(md5(n::text), 32)) FROM planned_events;
INSERT INTO postern.events (site_id, id, occurred_at, test, name, data)
SELECT 1, postern.new_event_id(1800000000000000), now(), false, 'postern.receiver.recovered', format('{"receiver_id":"%s","url":"%s"}', id, url)
FROM postern.receivers LIMIT 1;

INSERT INTO postern.settled (site_id, id, event_id, receiver_id, attempts, last_status, test, state, event, url, cause, last_error,
                             started_at, duration_ms, location, excerpt, headers)
SELECT 1, postern.delivery_id(e.id, i + 1), e.id, hash::uuid, CASE WHEN failed THEN 3 ELSE 1 END, CASE WHEN failed THEN 503 ELSE 200 END,
       false, CASE WHEN failed THEN 'failed' ELSE 'delivered' END, 'benchmark', 'https://receiver.test' || path,
       CASE WHEN failed THEN 'refused' END, CASE WHEN failed THEN 'The receiver answered 503 Service Unavailable.' END,
       CASE WHEN NOT failed THEN now() END, 20, '',
       CASE WHEN number % 10 = 1 THEN format('{"path":"%s"}', path) ELSE '{"ok":true}' END,
       format(E'webhook-id: %s\nwebhook-timestamp: 1700000000\nwebhook-signature: v1,%s\n', e.id, repeat('0', 44))
FROM planned_events e, generate_series(0, 4) i,
     LATERAL (SELECT n * 5 + i AS number, md5(((n * 5 + i) % 1000)::text) AS hash) numbered,
     LATERAL (SELECT number % 50 = 0 AS failed, format('/hooks/%s?sig=%s', hash, number % 1000 + 1000) AS path) derived
WHERE number < current_setting('benchmark.delivery_count')::integer;

INSERT INTO postern.other_attempts
SELECT site_id, id, now(), 20, number, last_status, last_error, '', 'Service Unavailable', headers
FROM postern.settled, generate_series(1, 3) number WHERE event = 'benchmark' AND state = 'failed';
INSERT INTO postern.dead_letters (site_id, delivery_id, event_id, receiver_id, failed_at, attempts, last_status, event, cause, last_error)
SELECT site_id, id, event_id, receiver_id, now(), attempts, last_status, event, cause, last_error
FROM postern.settled WHERE event = 'benchmark' AND state = 'failed';

ANALYZE;
CHECKPOINT;
