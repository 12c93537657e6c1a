-- aggregate_traffic moves up to row_limit increments, from min_recorded_at on, to traffic_buckets and traffic_totals. It
-- returns the time to continue from if more may remain, and otherwise NULL.
CREATE OR REPLACE FUNCTION postern.aggregate_traffic(min_recorded_at timestamptz, row_limit integer, OUT resume_at timestamptz) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET work_mem = '32MB' AS $$
DECLARE
    all_receivers CONSTANT uuid := '00000000-0000-0000-0000-000000000000';
    row_ids tid[];
BEGIN
    -- prune_traffic takes the same lock, so the two tables have one writer at a time.
    IF NOT pg_try_advisory_xact_lock(hashtextextended('postern.traffic', 0)) THEN
        RETURN;
    END IF;
    row_ids := ARRAY(SELECT ctid FROM postern.traffic_increments WHERE recorded_at >= min_recorded_at ORDER BY recorded_at LIMIT row_limit);
    IF row_ids = '{}' THEN -- starting the next statement takes about a millisecond even for no rows
        RETURN;
    END IF;
    WITH consumed AS (
        DELETE FROM postern.traffic_increments WHERE ctid = ANY (row_ids)
        RETURNING *
    ), minutes AS (
        -- An increment counts for its receiver, its site and all sites. A backlog sample counts only for its own site_id.
        SELECT scope.site_id, scope.receiver_id, date_bin('1 minute', recorded_at, timestamptz 'epoch') AS minute,
               sum(events) AS events, sum(delivered) AS delivered, sum(failed) AS failed, sum(attempts) AS attempts,
               sum(failed_attempts) AS failed_attempts, sum(duration_us) AS duration_us,
               max(backlog) FILTER (WHERE scope.site_id = c.site_id) AS backlog,
               postern.sum_histograms(array_agg(latency) FILTER (WHERE latency IS NOT NULL AND scope.receiver_id = all_receivers)) AS latency
        FROM consumed c,
             LATERAL (VALUES (c.site_id, c.receiver_id), (nullif(c.site_id, 0), all_receivers), (0, all_receivers)) scope (site_id, receiver_id)
        WHERE scope.site_id IS NOT NULL AND scope.receiver_id IS NOT NULL
        GROUP BY 1, 2, 3
    ), sums AS (
        -- The sizes and counts are those of overview.Periods.
        SELECT site_id, receiver_id, bucket_seconds, start, start + bucket_count * bucket_seconds * interval '1 second' AS expires_at,
               sum(events) AS events, sum(delivered) AS delivered, sum(failed) AS failed, sum(attempts) AS attempts,
               sum(failed_attempts) AS failed_attempts, sum(duration_us) AS duration_us, max(backlog) AS backlog,
               postern.sum_histograms(array_agg(latency) FILTER (WHERE latency IS NOT NULL)) AS latency
        FROM minutes, (VALUES (60, 60), (3600, 24), (86400, 30)) period (bucket_seconds, bucket_count),
             date_bin(bucket_seconds * interval '1 second', minute, timestamptz 'epoch') start
        GROUP BY 1, 2, 3, 4, 5
    ), buckets AS (
        INSERT INTO postern.traffic_buckets AS b (site_id, receiver_id, bucket_seconds, start, expires_at, events, delivered, failed,
                                                  attempts, failed_attempts, duration_us, backlog, latency)
        SELECT * FROM sums
        ON CONFLICT (site_id, receiver_id, bucket_seconds, start) DO UPDATE
        SET events = b.events + excluded.events, delivered = b.delivered + excluded.delivered, failed = b.failed + excluded.failed,
            attempts = b.attempts + excluded.attempts, failed_attempts = b.failed_attempts + excluded.failed_attempts,
            duration_us = b.duration_us + excluded.duration_us, backlog = greatest(b.backlog, excluded.backlog),
            latency = CASE WHEN excluded.latency IS NULL THEN b.latency ELSE postern.sum_histograms(ARRAY[b.latency, excluded.latency]) END
    ), totals AS (
        INSERT INTO postern.traffic_totals AS t (site_id, receiver_id, bucket_seconds, events, attempts, failed_attempts, duration_us)
        SELECT site_id, receiver_id, bucket_seconds, sum(events), sum(attempts), sum(failed_attempts), sum(duration_us)
        FROM sums WHERE site_id <> 0 AND events + attempts > 0 GROUP BY 1, 2, 3
        ON CONFLICT (site_id, receiver_id, bucket_seconds) DO UPDATE
        SET events = t.events + excluded.events, attempts = t.attempts + excluded.attempts,
            failed_attempts = t.failed_attempts + excluded.failed_attempts, duration_us = t.duration_us + excluded.duration_us
    )
    SELECT max(recorded_at) INTO resume_at FROM consumed HAVING count(*) = row_limit;
END $$;
