-- Fills every table that grows with rows that no statement in plans_test.go has a reason to read. The history
-- belongs to the site main and is dated in the future, so a lookup by site_id alone reads all of it.
CREATE TEMPORARY TABLE filler ON COMMIT DROP AS
    SELECT n, gen_random_uuid() AS id, postern.new_event_id((extract(epoch FROM now() + interval '1 day') * 1000000)::bigint + n) AS event_id,
           now() + interval '1 day' AS future, repeat(md5(n::text), 6) AS padding
    FROM generate_series(1, 20000) n;

INSERT INTO postern.sites (slug) SELECT 'filler-' || n || padding FROM filler;
INSERT INTO postern.receivers (id, site_id, version, url_id, contract, description, events, filter, enabled, disabled_reason, paused, ordered,
        rate_per_second, disable_after_days, timeout_seconds, max_in_flight, retry_preset, retry_attempts, retry_base_seconds,
        retry_cap_seconds, headers, secret_staged, updated_by, created_at, updated_at)
    SELECT id, (SELECT max(id) FROM postern.sites), 1, 0, 'deewan', padding, '[]', '', true, '', true, false,
           0, 0, 5, 64, 'default', 0, 0, 0, '{}', false, '', now(), now()
    FROM filler;
INSERT INTO postern.receiver_urls (receiver_id, origin, ciphertext) SELECT id, padding, '' FROM filler;
INSERT INTO postern.receiver_throttles (receiver_id, checkpoint_snapshot)
    SELECT id, ('1:99:' || (SELECT string_agg(x::text, ',') FROM generate_series(2, 20) x))::pg_snapshot FROM filler;
INSERT INTO postern.health (receiver_id, site_id, last_error, failing_since, consecutive_failures, unnotified_dead_letter_count)
    SELECT id, 1, padding, now(), 1, 0 FROM filler;
INSERT INTO postern.hourly_attempts (site_id, hour, receiver_id, succeeded, failed, duration_ms)
    SELECT 1, now() - h * interval '1 hour', id, 0, 0, 0 FROM filler, generate_series(1, 3) h;
INSERT INTO postern.recoveries (id, site_id, receiver_id, url_id, kind, since, until, event, cause, cursor_id, total, done, state, reason, started_by, created_at)
    SELECT id, 1, id, 0, 'resend', now(), now(), '', '', id, 0, 0, 'done', padding, '', future FROM filler;

INSERT INTO postern.events (site_id, id, occurred_at, test, name, data) SELECT 1, event_id, now(), false, 'filler', padding FROM filler;
INSERT INTO postern.idempotency_keys (site_id, key, fingerprint, event_ids) SELECT 1, n || padding, '', '{}' FROM filler;
-- One paused receiver's backlog.
INSERT INTO postern.queue (site_id, id, event_id, receiver_id, due_at, data_bytes, test, event, url_id, last_error)
    SELECT 1, postern.delivery_id(event_id, 1), event_id, (SELECT id FROM filler WHERE n = 1), now() - n * interval '1 second', 2, false, 'filler', 0, padding
    FROM filler;
INSERT INTO postern.finished_deliveries (site_id, id, event_id, receiver_id, attempts, test, state, event, url_id, last_error)
    SELECT 1, postern.delivery_id(event_id, 2), event_id, id, 1, false, 'failed', 'filler', 0, padding FROM filler;
INSERT INTO postern.delivery_attempts (site_id, delivery_id, started_at, duration_ms, number, location, excerpt, headers)
    SELECT 1, postern.delivery_id(event_id, 2), future, 0, 1, '', padding, '' FROM filler;
INSERT INTO postern.dead_letters (site_id, delivery_id, event_id, receiver_id, failed_at, attempts, event, cause, last_error)
    SELECT 1, postern.delivery_id(event_id, 2), event_id, id, future, 1, 'filler', 'refused', padding FROM filler;

-- Aggregation starts after this time.
INSERT INTO postern.usage_increments (recorded_at, counter, site_ids) SELECT '-infinity', 'events', '{1}' FROM filler, generate_series(1, 4);
INSERT INTO postern.daily_usage (site_id, date, events, delivered, failed)
    SELECT id, current_date - days, 1, 1, 1 FROM postern.sites, generate_series(1, 3) days WHERE slug LIKE 'filler-%';
INSERT INTO postern.traffic_increments (site_id, recorded_at, latency) SELECT 1, '-infinity', to_jsonb(repeat(padding, 4)) FROM filler;
INSERT INTO postern.traffic_buckets (site_id, receiver_id, bucket_seconds, start, expires_at, latency)
    SELECT 1, id, 60, future, future, to_jsonb(repeat(padding, 4)) FROM filler;
INSERT INTO postern.traffic_totals (site_id, receiver_id, bucket_seconds, attempts, duration_us)
    SELECT (SELECT max(id) FROM postern.sites), id, bucket_seconds, n, n * 1000 FROM filler, unnest('{60, 3600, 86400}'::integer[]) bucket_seconds;
INSERT INTO postern.erasures (site_id, id, state, data_field, data_value, cursor_site_id, cursor_event_id, total, done, unreadable,
        unreadable_events, started_by, created_at, finished_at)
    SELECT 1, event_id, 'done', '', '', 0, id, 0, 0, 0, '[]', padding, now(), future FROM filler;
INSERT INTO postern.erasure_matches (erasure_id, site_id, event_id) SELECT id, n, event_id FROM filler;

INSERT INTO postern.api_keys (token_hash, site_id, scope, name, hint, created_by) SELECT uuid_send(id), 1, 'emit', padding, '', '' FROM filler;
INSERT INTO postern.sessions (token_hash, site_id, role, name, ip_address, user_agent, expires_at)
    SELECT uuid_send(id), 1, 'viewer', '', '', padding, future FROM filler;
INSERT INTO postern.one_time_links (token_hash, kind, site_id, role, name, created_by, expires_at)
    SELECT uuid_send(id), 'portal', 1, 'viewer', padding, '', future FROM filler;
INSERT INTO postern.login_attempts (account, network, count, expires_at) SELECT uuid_send(id), padding, 1, future FROM filler;

INSERT INTO postern.batches (site_id, id, delivery_ids) SELECT 1, event_id, array_fill(id, ARRAY[12]) FROM filler;
INSERT INTO postern.receiver_polls (receiver_id, last_polled_at) SELECT id, now() FROM filler;
INSERT INTO postern.polled_deliveries (receiver_id, delivery_id, lease, site_id, fetched_at, settle_at, round_attempt_count, template_version, event, headers)
    SELECT id, postern.delivery_id(event_id, 1), 1, 1, now(), future, 0, 0, 'filler', padding FROM filler;
