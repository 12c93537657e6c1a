-- prune_events deletes the given events with their history, and returns how many. It keeps an event that
-- has a pending delivery, an open dead letter, or an attempt from cutoff on. The caller has locked the events.
CREATE OR REPLACE FUNCTION postern.prune_events(site bigint, ids uuid[], cutoff timestamptz) RETURNS bigint
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    last_ids uuid[];
    row_ids tid[];
    freed_keys text[];
BEGIN
    SELECT coalesce(array_agg(e.id), '{}'), array_agg(e.last_id) INTO ids, last_ids
    FROM (SELECT id, postern.last_delivery_id(id) AS last_id FROM unnest(ids) id OFFSET 0) e
    WHERE coalesce(
        (SELECT false FROM postern.queue WHERE site_id = site AND id BETWEEN e.id AND e.last_id LIMIT 1),
        (SELECT false FROM postern.dead_letters
         WHERE site_id = site AND delivery_id BETWEEN e.id AND e.last_id AND NOT replayed ORDER BY delivery_id LIMIT 1),
        (SELECT false FROM postern.finished_deliveries
         WHERE site_id = site AND id BETWEEN e.id AND e.last_id AND started_at >= cutoff ORDER BY id LIMIT 1),
        (SELECT false FROM postern.delivery_attempts WHERE delivery_id BETWEEN e.id AND e.last_id AND started_at >= cutoff LIMIT 1),
        true);

    DELETE FROM postern.finished_deliveries WHERE ctid = ANY (ARRAY(
        SELECT d.ctid FROM unnest(ids, last_ids) e (id, last_id), LATERAL (
            SELECT ctid FROM postern.finished_deliveries WHERE site_id = site AND id BETWEEN e.id AND e.last_id ORDER BY id OFFSET 0) d));
    DELETE FROM postern.delivery_attempts WHERE ctid = ANY (ARRAY(
        SELECT a.ctid FROM unnest(ids, last_ids) e (id, last_id), LATERAL (
            SELECT ctid FROM postern.delivery_attempts WHERE site_id = site AND delivery_id BETWEEN e.id AND e.last_id OFFSET 0) a));
    -- Dead letters are locked first, since an update would move a row away from its ctid.
    row_ids := ARRAY(
        SELECT l.ctid FROM unnest(ids, last_ids) e (id, last_id), LATERAL (
            SELECT ctid FROM postern.dead_letters WHERE site_id = site AND delivery_id BETWEEN e.id AND e.last_id
            ORDER BY delivery_id FOR UPDATE) l);
    DELETE FROM postern.dead_letters WHERE ctid = ANY (row_ids);

    WITH deleted AS (
        DELETE FROM postern.events WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM postern.events WHERE site_id = site AND id BETWEEN e.id AND e.id ORDER BY id LIMIT 1) FROM unnest(ids) e (id)))
        RETURNING idempotency_key)
    SELECT array_agg(DISTINCT idempotency_key) INTO freed_keys FROM deleted WHERE idempotency_key IS NOT NULL;

    -- A batch's key stays until the last of its events has gone.
    DELETE FROM postern.idempotency_keys WHERE ctid = ANY (ARRAY(
        SELECT k.ctid FROM unnest(freed_keys) freed_key, LATERAL (
            SELECT ctid, event_ids FROM postern.idempotency_keys WHERE site_id = site AND key = freed_key OFFSET 0) k
        WHERE NOT EXISTS (
            SELECT FROM unnest(k.event_ids) e (id), LATERAL (
                SELECT FROM postern.events WHERE site_id = site AND id BETWEEN e.id AND e.id ORDER BY id LIMIT 1) stored)));
    RETURN cardinality(ids);
END $$;
