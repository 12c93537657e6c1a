-- acquire_send_permits reduces row_limit to the number of deliveries that a throttled receiver may be sent
-- now, and narrows the range of due_at to claim from. resume_seconds says when to claim again, and is NULL
-- if nothing more is claimable. rate is the limit in force, if any. The lock on the throttle row lasts until
-- the claim commits, which makes order and rate hold across replicas.
CREATE OR REPLACE FUNCTION postern.acquire_send_permits(
    receiver uuid, ordered boolean, configured_rate float8,
    INOUT row_limit integer, INOUT min_due_at timestamptz, OUT max_due_at timestamptz, OUT resume_seconds float8, OUT rate float8
) LANGUAGE plpgsql AS $$
DECLARE
    -- Unused permits are kept for a little longer than the shortest wait, so the rate is reached and a burst stays small.
    min_wait_seconds CONSTANT float8 := 0.1;
    max_credit CONSTANT interval := '140 milliseconds';
    throttle postern.receiver_throttles;
    permit_count integer;
BEGIN
    SELECT * INTO throttle FROM postern.receiver_throttles WHERE receiver_id = receiver FOR UPDATE SKIP LOCKED;
    IF NOT FOUND OR throttle.next_send_at > now() THEN
        row_limit := 0;
        resume_seconds := greatest(extract(epoch FROM throttle.next_send_at - now()), min_wait_seconds);
        RETURN;
    END IF;

    max_due_at := now();
    IF ordered THEN
        min_due_at := postern.acquire_ordered_permit(throttle);
        max_due_at := min_due_at;
        row_limit := num_nonnulls(min_due_at);
    END IF;

    rate := least(nullif(configured_rate, 0), throttle.adaptive_rate);
    IF rate IS NULL OR row_limit = 0 THEN
        RETURN;
    END IF;
    throttle.next_send_at := greatest(throttle.next_send_at, now() - max_credit);
    permit_count := 1 + floor(extract(epoch FROM now() - throttle.next_send_at) * rate);
    SELECT count(*) INTO row_limit FROM (
        SELECT FROM postern.queue q
        WHERE q.receiver_id = receiver AND q.due_at BETWEEN min_due_at AND max_due_at AND coalesce(q.locked_until <= now(), true)
        LIMIT least(row_limit, permit_count)) claimable;
    IF row_limit > 0 THEN
        throttle.next_send_at := throttle.next_send_at + make_interval(secs => row_limit / rate);
        UPDATE postern.receiver_throttles SET next_send_at = throttle.next_send_at WHERE receiver_id = receiver;
    END IF;
    IF row_limit = permit_count THEN
        resume_seconds := greatest(extract(epoch FROM throttle.next_send_at - now()), min_wait_seconds);
    END IF;
END $$;
