-- lock_batch locks the queue rows of a batching receiver's next request, which uses one send permit. batch is
-- NULL for a single delivery. With no rows, resume_seconds says when to claim again, and is NULL if a change
-- to the queue will. If total_bytes exceeds byte_limit, there are no rows either.
--
-- The lock on the throttle row lasts until the claim commits, so a receiver has one open batch across replicas.
-- It keeps its id and members until it ends. If a member has left it, the rest continue under a new id.
CREATE OR REPLACE FUNCTION postern.lock_batch(
    receiver uuid, site bigint, current_url_id integer, settings jsonb, configured_rate float8, byte_limit bigint,
    OUT row_ids tid[], OUT batch uuid, OUT total_bytes integer, OUT resume_seconds float8
) LANGUAGE plpgsql AS $$
DECLARE
    lock_retry_seconds CONSTANT float8 := 0.1;
    throttle postern.receiver_throttles;
    head record;
    collected record;
    permits record;
    stored_ids uuid[];
    member_ids uuid[];
    members_locked_until timestamptz;
    locked_row_ids tid[];
    is_single boolean := false;
BEGIN
    SELECT * INTO throttle FROM postern.receiver_throttles WHERE receiver_id = receiver FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        resume_seconds := lock_retry_seconds;
        RETURN;
    END IF;
    head := postern.find_queue_head(throttle);
    IF head.due_at IS NOT NULL AND throttle.checkpoint_at < now() - interval '250 milliseconds' THEN
        UPDATE postern.receiver_throttles SET checkpoint_at = now(), checkpoint_snapshot = head.snapshot, checkpoint_due_at = head.due_at
        WHERE receiver_id = receiver;
    END IF;
    IF coalesce(greatest(head.due_at, head.locked_until) > now(), true) THEN
        RETURN;
    END IF;

    -- A transaction that commits late can put its delivery ahead of the open batch, so that is not found by position.
    IF throttle.open_batch_id IS NOT NULL THEN
        SELECT delivery_ids INTO stored_ids FROM postern.batches WHERE site_id = site AND id = throttle.open_batch_id;
        SELECT array_agg(q.id), max(q.locked_until) INTO member_ids, members_locked_until FROM unnest(stored_ids) member_id, LATERAL (
            SELECT id, locked_until FROM postern.queue WHERE site_id = site AND id = member_id AND batch_id = throttle.open_batch_id OFFSET 0) q;
        IF member_ids IS NULL THEN
            UPDATE postern.receiver_throttles SET open_batch_id = NULL WHERE receiver_id = receiver;
        ELSIF members_locked_until > now() THEN
            RETURN;
        END IF;
    END IF;
    IF member_ids IS NOT NULL THEN
        batch := CASE WHEN cardinality(member_ids) = cardinality(stored_ids) THEN throttle.open_batch_id END;
    ELSE
        collected := postern.collect_batch(receiver, current_url_id, settings, head.due_at);
        member_ids := collected.delivery_ids;
        is_single := collected.is_single;
        IF member_ids = '{}' THEN
            resume_seconds := greatest(collected.wait_seconds, 0.001);
            RETURN;
        END IF;
    END IF;

    SELECT array_agg(q.ctid), sum(q.data_bytes) INTO locked_row_ids, total_bytes FROM unnest(member_ids) member_id, LATERAL (
        SELECT ctid, data_bytes FROM postern.queue
        WHERE site_id = site AND id = member_id AND coalesce(locked_until <= now(), true) FOR UPDATE SKIP LOCKED) q;
    IF cardinality(locked_row_ids) IS DISTINCT FROM cardinality(member_ids) THEN
        resume_seconds := lock_retry_seconds;
        RETURN;
    ELSIF total_bytes > byte_limit THEN
        RETURN;
    END IF;
    permits := postern.acquire_send_permits(receiver, false, configured_rate, 1, head.due_at);
    resume_seconds := coalesce(permits.resume_seconds, 0);
    IF permits.row_limit = 0 THEN
        RETURN;
    END IF;

    row_ids := locked_row_ids;
    IF batch IS NULL AND NOT is_single THEN
        batch := postern.new_event_id((extract(epoch FROM clock_timestamp()) * 1000000)::bigint);
        INSERT INTO postern.batches (site_id, id, delivery_ids) VALUES (site, batch, ARRAY(SELECT unnest(member_ids) ORDER BY 1));
        UPDATE postern.receiver_throttles SET open_batch_id = batch WHERE receiver_id = receiver;
    END IF;
END $$;
