-- record_rejected_attempt stores the first of two requests under one lease: the one that the receiver rejected
-- before the staged secret was tried. It does not count against the retry budget. If the second request was
-- acknowledged, accepted_secret_version is the staged secret's version, and otherwise NULL.
--
-- It waits for no row lock, and returns false if the delivery is locked or its lease has changed.
CREATE OR REPLACE FUNCTION postern.record_rejected_attempt(
    site bigint, delivery uuid, lease_token bigint, accepted_secret_version integer,
    age float8, duration_ms float8, status integer, error text, error_code text, location text, excerpt text, headers text,
    timings bytea, response_headers bytea
) RETURNS boolean LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    row_id tid;
    receiver uuid;
    attempt_number integer;
    queue_ms real;
BEGIN
    SELECT ctid INTO row_id FROM postern.queue WHERE site_id = site AND id = delivery AND lease = lease_token FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    UPDATE postern.queue SET attempts = attempts + 1 WHERE ctid = row_id
    RETURNING attempts, receiver_id, postern.get_queue_ms(due_at, wake_at, round_attempt_count, age) INTO attempt_number, receiver, queue_ms;
    INSERT INTO postern.delivery_attempts (site_id, delivery_id, number, started_at, duration_ms, status, error, error_code, location, excerpt, headers,
                                           queue_ms, timings, response_headers)
    VALUES (site, delivery, attempt_number, now() - make_interval(secs => age), duration_ms, status, error, error_code, location, excerpt, headers,
            queue_ms, timings, response_headers);

    -- This writes the receiver's row once for each staged secret.
    UPDATE postern.receivers SET staged_secret_accepted_at = now() WHERE id = (
        SELECT id FROM postern.receivers
        WHERE id = receiver AND secret_staged AND secret_version = accepted_secret_version AND staged_secret_accepted_at IS NULL
        FOR NO KEY UPDATE SKIP LOCKED);
    RETURN true;
END $$;
