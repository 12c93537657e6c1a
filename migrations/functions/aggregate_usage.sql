-- aggregate_usage moves up to row_limit increments, from min_recorded_at on, to daily_usage and traffic_increments.
-- One statement deletes and adds them, so each counts exactly once. It returns the time to continue from if more may
-- remain, and otherwise NULL. sql_emit_count is how many of the increments were events from postern.emit.
CREATE OR REPLACE FUNCTION postern.aggregate_usage(
    min_recorded_at timestamptz, row_limit integer, OUT resume_at timestamptz, OUT sql_emit_count bigint
) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    row_ids tid[];
BEGIN
    sql_emit_count := 0;
    -- Two replicas would wait for each other's rows of daily_usage.
    IF NOT pg_try_advisory_xact_lock(hashtextextended('postern.aggregate_usage', 0)) THEN
        RETURN;
    END IF;
    row_ids := ARRAY(SELECT ctid FROM postern.usage_increments WHERE recorded_at >= min_recorded_at ORDER BY recorded_at LIMIT row_limit);
    IF row_ids = '{}' THEN -- starting the next statement takes about a millisecond even for no rows
        RETURN;
    END IF;
    WITH consumed AS (
        DELETE FROM postern.usage_increments WHERE ctid = ANY (row_ids)
        RETURNING recorded_at, counter, site_ids, is_sql_emit
    ), minutes AS (
        SELECT site_id, date_bin('1 minute', recorded_at, timestamptz 'epoch') AS minute, count(*) FILTER (WHERE counter = 'events') AS events,
               count(*) FILTER (WHERE counter = 'delivered') AS delivered, count(*) FILTER (WHERE counter = 'failed') AS failed
        FROM consumed, unnest(site_ids) site_id GROUP BY 1, 2
    ), daily AS (
        INSERT INTO postern.daily_usage AS u (site_id, date, events, delivered, failed)
        SELECT site_id, (minute AT TIME ZONE 'UTC')::date, sum(events), sum(delivered), sum(failed) FROM minutes GROUP BY 1, 2
        ON CONFLICT (site_id, date) DO UPDATE
        SET events = u.events + excluded.events, delivered = u.delivered + excluded.delivered, failed = u.failed + excluded.failed
    ), traffic AS (
        INSERT INTO postern.traffic_increments (site_id, recorded_at, events, delivered, failed)
        SELECT site_id, minute, events, delivered, failed FROM minutes
    )
    SELECT CASE WHEN count(*) = row_limit THEN max(recorded_at) END, count(*) FILTER (WHERE is_sql_emit)
    INTO resume_at, sql_emit_count FROM consumed;
END $$;
