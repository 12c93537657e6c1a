-- erase_events removes everything that may hold the data of the given events, and returns how many were not erased before.
-- It locks tables in the order of a resend. Rows are locked by one statement and updated by the next, whose snapshot
-- includes the locked versions.
CREATE OR REPLACE FUNCTION postern.erase_events(site bigint, ids uuid[]) RETURNS integer LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    last_ids uuid[];
    row_ids tid[];
    keys text[];
    keyed_ids uuid[];
    pending_ids uuid[];
    batch_ids uuid[];
BEGIN
    -- Two erasures would deadlock on events that share an idempotency key.
    PERFORM pg_advisory_xact_lock(hashtextextended('postern.erase_events', site));

    -- FOR UPDATE conflicts with the locks of a resend and a backfill, so each is either visible below or finds the event erased.
    SELECT array_agg(e.ctid), array_agg(e.id), array_agg(postern.last_delivery_id(e.id)), array_agg(DISTINCT e.idempotency_key)
    INTO row_ids, ids, last_ids, keys
    FROM unnest(ids) requested (id), LATERAL (
        SELECT ctid, id, idempotency_key, erased_at FROM postern.events
        WHERE site_id = site AND id BETWEEN requested.id AND requested.id ORDER BY id LIMIT 1 FOR UPDATE) e
    WHERE e.erased_at IS NULL;
    IF ids IS NULL THEN
        RETURN 0;
    END IF;
    UPDATE postern.events SET data = '{}', job_id = NULL, idempotency_key = NULL, trace_context = NULL, erased_at = now()
    WHERE ctid = ANY (row_ids);

    -- Every event of a batch has a copy of its key.
    WITH deleted AS (
        DELETE FROM postern.idempotency_keys WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM postern.idempotency_keys WHERE site_id = site AND key = erased_key) FROM unnest(keys) erased_key))
        RETURNING event_ids)
    SELECT array_agg(id) INTO keyed_ids FROM deleted, unnest(event_ids) id;
    row_ids := ARRAY(
        SELECT e.ctid FROM unnest(keyed_ids) keyed (id), LATERAL (
            SELECT ctid FROM postern.events WHERE site_id = site AND id BETWEEN keyed.id AND keyed.id ORDER BY id LIMIT 1 FOR NO KEY UPDATE) e);
    UPDATE postern.events SET idempotency_key = NULL WHERE ctid = ANY (row_ids) AND idempotency_key IS NOT NULL;

    -- Replacing the lease makes record_outcomes discard the response of an attempt in flight.
    SELECT array_agg(q.ctid), array_agg(q.id), array_agg(q.batch_id) INTO row_ids, pending_ids, batch_ids
    FROM unnest(ids, last_ids) e (id, last_id), LATERAL (
        SELECT ctid, id, batch_id FROM postern.queue WHERE site_id = site AND id BETWEEN e.id AND e.last_id FOR UPDATE) q;
    UPDATE postern.queue SET lease = 0, resent = false WHERE ctid = ANY (row_ids);
    IF pending_ids IS NOT NULL THEN
        -- record_outcomes would skip a delivery whose earlier dead letter another transaction has locked.
        PERFORM FROM unnest(pending_ids) pending (id), LATERAL (
            SELECT FROM postern.dead_letters WHERE site_id = site AND delivery_id BETWEEN pending.id AND pending.id ORDER BY delivery_id FOR UPDATE) l;
        PERFORM postern.record_outcomes(
            array_fill(site, size), pending_ids, array_fill(0::bigint, size), array_fill('failed'::text, size),
            causes => array_fill('erased'::text, size), error_codes => array_fill('erased'::text, size),
            errors => array_fill('The event''s data was erased.'::text, size))
        FROM (VALUES (ARRAY[cardinality(pending_ids)])) dimensions (size);
    END IF;

    SELECT array_agg(d.ctid), batch_ids || array_agg(d.batch_id) INTO row_ids, batch_ids FROM unnest(ids, last_ids) e (id, last_id), LATERAL (
        SELECT ctid, batch_id FROM postern.finished_deliveries WHERE site_id = site AND id BETWEEN e.id AND e.last_id ORDER BY id FOR UPDATE) d;
    UPDATE postern.finished_deliveries SET erased = true, location = '', excerpt = '', headers = '', response_headers = NULL WHERE ctid = ANY (row_ids);

    SELECT array_agg(a.ctid), batch_ids || array_agg(a.batch_id) INTO row_ids, batch_ids FROM unnest(ids, last_ids) e (id, last_id), LATERAL (
        SELECT ctid, batch_id FROM postern.delivery_attempts WHERE site_id = site AND delivery_id BETWEEN e.id AND e.last_id FOR UPDATE) a;
    UPDATE postern.delivery_attempts SET location = '', excerpt = '', headers = '', response_headers = NULL WHERE ctid = ANY (row_ids);

    row_ids := ARRAY(
        SELECT l.ctid FROM unnest(ids, last_ids) e (id, last_id), LATERAL (
            SELECT ctid FROM postern.dead_letters WHERE site_id = site AND delivery_id BETWEEN e.id AND e.last_id ORDER BY delivery_id FOR UPDATE) l);
    UPDATE postern.dead_letters SET replayed = true WHERE ctid = ANY (row_ids);

    batch_ids := ARRAY(SELECT DISTINCT id FROM unnest(batch_ids) id WHERE id IS NOT NULL);
    IF cardinality(batch_ids) > 0 THEN
        PERFORM postern.erase_batch_responses(site, batch_ids);
    END IF;
    RETURN cardinality(ids);
END $$;
