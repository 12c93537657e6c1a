-- prune_traffic deletes up to row_limit expired buckets, subtracts them from traffic_totals, and returns how many.
CREATE OR REPLACE FUNCTION postern.prune_traffic(row_limit integer, OUT bucket_count integer) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    empty_totals tid[];
    row_ids tid[];
BEGIN
    bucket_count := 0;
    IF NOT pg_try_advisory_xact_lock(hashtextextended('postern.traffic', 0)) THEN
        RETURN;
    END IF;
    row_ids := ARRAY(SELECT ctid FROM postern.traffic_buckets WHERE expires_at <= now() ORDER BY expires_at LIMIT row_limit);
    IF row_ids = '{}' THEN -- starting the next statement takes about a millisecond even for no rows
        RETURN;
    END IF;
    WITH expired AS (
        DELETE FROM postern.traffic_buckets WHERE ctid = ANY (row_ids)
        RETURNING site_id, receiver_id, bucket_seconds, events, attempts, failed_attempts, duration_us
    ), totals AS (
        -- Unlike an UPDATE with a join, an upsert finds its rows by the primary key under any statistics.
        INSERT INTO postern.traffic_totals AS t (site_id, receiver_id, bucket_seconds, events, attempts, failed_attempts, duration_us)
        SELECT site_id, receiver_id, bucket_seconds, -sum(events), -sum(attempts), -sum(failed_attempts), -sum(duration_us)
        FROM expired WHERE site_id <> 0 AND events + attempts > 0 GROUP BY 1, 2, 3
        ON CONFLICT (site_id, receiver_id, bucket_seconds) DO UPDATE
        SET events = t.events + excluded.events, attempts = t.attempts + excluded.attempts,
            failed_attempts = t.failed_attempts + excluded.failed_attempts, duration_us = t.duration_us + excluded.duration_us
        RETURNING ctid AS row_id, volume
    )
    SELECT (SELECT count(*) FROM expired), ARRAY(SELECT row_id FROM totals WHERE volume <= 0) INTO bucket_count, empty_totals;
    DELETE FROM postern.traffic_totals WHERE ctid = ANY (empty_totals);
END $$;
