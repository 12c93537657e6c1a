-- emit stores an event in the calling application's transaction. Its validation mirrors that of models.NewEvent in Go.
-- It has its own inserts: for one event, starting those of insert_events costs more than writing the rows.
CREATE OR REPLACE FUNCTION postern.emit(
    site text, event text, data anycompatible,
    idempotency_key text DEFAULT NULL, occurred_at timestamptz DEFAULT NULL, job_id text DEFAULT NULL, traceparent text DEFAULT NULL
) RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    whitespace CONSTANT text := E' \t\r\n';
    -- format calls the type's output function, which only a superuser can define. Never cast or assign data: the caller
    -- can define a cast or a domain constraint, and it would run with Postern's privileges.
    data_text text := nullif(format('%s', data), '');
    site_id bigint;
    stored_slug text COLLATE "C";
    error_message text;
    accepted_at timestamptz;
    new_id uuid;
    event_id uuid;
    trace_context bytea;
BEGIN
    site := btrim(site, whitespace);
    -- BETWEEN and ORDER BY select the index under any statistics: see models/database/jobs.go.
    SELECT s.id, s.slug INTO site_id, stored_slug FROM postern.sites s
    WHERE lower(s.slug) BETWEEN lower(site COLLATE "C") AND lower(site COLLATE "C") AND s.deleted_at IS NULL ORDER BY lower(s.slug) LIMIT 1;
    event := btrim(event, whitespace);
    idempotency_key := nullif(btrim(idempotency_key, whitespace), '');
    IF starts_with(data_text, E'\uFEFF') THEN
        data_text := substr(data_text, 2);
    END IF;
    error_message := CASE
        WHEN site_id IS NULL THEN format('there is no site %L', left(site, 64))
        -- A role that may call this function may emit to every site, so the slug is no secret from it.
        WHEN stored_slug <> site COLLATE "C" THEN format('there is no site %L: slugs are case-sensitive, and the site %L differs only in case', site, stored_slug)
        WHEN event IS NULL OR length(event) > 128 OR event COLLATE "C" !~ '^[A-Za-z0-9._/:-]+$'
            THEN 'event must be 1 to 128 letters, digits, ".", "_", "-", "/" or ":"'
        WHEN postern.is_system_event(lower(event COLLATE "C")) THEN format('only Postern itself emits %s', event)
        WHEN octet_length(data_text) > 1048576 THEN 'data is over the limit of 1 MiB'
        WHEN length(idempotency_key) > 255 THEN 'idempotency_key is over the limit of 255 characters'
        WHEN length(job_id) > 255 THEN 'job_id is over the limit of 255 characters'
        WHEN occurred_at < '0001-01-01Z' OR occurred_at >= '10000-01-01Z' THEN 'occurred_at must be in the years 1 to 9999'
        WHEN octet_length(data_text) > 1000 AND postern.exceeds_depth(data_text, 1000) THEN 'data is nested deeper than the limit of 1,000 levels'
        WHEN json_typeof(data_text::json) IS DISTINCT FROM 'object' THEN 'data must be a JSON object'
    END;
    IF error_message IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'postern.emit: ' || error_message;
    END IF;

    occurred_at := date_trunc('milliseconds', occurred_at);
    job_id := nullif(job_id, '');
    IF traceparent IS NOT NULL THEN
        trace_context := postern.parse_traceparent(btrim(traceparent, whitespace));
    END IF;
    accepted_at := clock_timestamp();
    new_id := postern.new_event_id((extract(epoch FROM accepted_at) * 1000000)::bigint);
    IF idempotency_key IS NOT NULL THEN
        event_id := (postern.reserve_idempotency_keys(
            ARRAY[new_id], ARRAY[site_id], ARRAY[event], ARRAY[data_text], ARRAY[occurred_at], ARRAY[job_id], '{1}', ARRAY[idempotency_key]))[1];
        IF event_id IS NULL THEN
            RAISE unique_violation USING MESSAGE = 'postern.emit: this idempotency_key was already used for other content';
        ELSIF event_id <> new_id THEN
            RETURN event_id;
        END IF;
    END IF;

    INSERT INTO postern.events (site_id, id, name, data, occurred_at, job_id, idempotency_key, test, trace_context)
    VALUES (site_id, new_id, event, data_text, coalesce(occurred_at, accepted_at), job_id, idempotency_key, false, trace_context);
    INSERT INTO postern.usage_increments (recorded_at, counter, site_ids, is_sql_emit) VALUES (accepted_at, 'events', ARRAY[site_id], true);
    INSERT INTO postern.queue (site_id, id, event_id, receiver_id, event, url_id, data_bytes, test, due_at, filter_failed)
    SELECT site_id, d.id, new_id, d.receiver_id, event, d.url_id, octet_length(data_text), false, accepted_at, d.filter_failed
    FROM postern.fan_out(site_id, new_id, event, data_text) d;
    RETURN new_id;
END $$;
