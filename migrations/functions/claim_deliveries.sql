-- claim_deliveries leases due deliveries: for each receiver, from min_due_ats on, up to its row_limits and
-- byte_limits. Those of a disabled receiver are claimed too, to be failed with that reason. The rows of an
-- event are adjacent, and only the first carries its data. A batch counts as one against row_limits, and
-- its rows have its batch_id. An enabled polling receiver's deliveries are claimed only with is_poll.
--
-- A row whose id is NULL says that its receiver may have more: claim again from due_at, after
-- resume_seconds, with a byte limit of at least resume_bytes.
CREATE OR REPLACE FUNCTION postern.claim_deliveries(
    schema_version integer, new_lease bigint, receiver_ids uuid[], min_due_ats timestamptz[], row_limits integer[], byte_limits bigint[],
    is_poll boolean DEFAULT false
) RETURNS TABLE (
    id uuid, receiver_id uuid, due_at timestamptz, resume_seconds float8, resume_bytes integer,
    version integer, enabled boolean, url_id integer, round_attempt_count integer, expired_lease_count integer, filter_failed boolean,
    event text, occurred_at timestamptz, job_id text, data text, round_start integer, batch_id uuid, trace_context bytea
) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    max_rows_before_batch CONSTANT integer := 2048;
    receiver record;
    locked_batch record;
    permits record;
    candidate record;
    disabled_ids uuid[] := '{}';
    max_due_ats timestamptz[];
    rates float8[];
    resume_delays float8[] := array_fill(NULL::float8, ARRAY[cardinality(receiver_ids)]);
    required_bytes integer[] := array_fill(NULL::integer, ARRAY[cardinality(receiver_ids)]);
    row_ids tid[] := '{}';
    row_receiver_ids uuid[] := '{}';
    row_batch_ids uuid[] := '{}'; -- of the first rows, which are those of batching receivers
    claimed_bytes bigint := 0;
BEGIN
    IF schema_version < postern.min_schema_version() THEN
        RETURN;
    END IF;

    -- Each receiver's state is read once. Every statement has its own snapshot, and a receiver that was
    -- resumed or enabled between two of them would bypass its throttle.
    FOR receiver IN
        SELECT i, r.id, r.enabled, r.paused, r.ordered, r.rate_per_second, r.site_id, r.url_id, r.batch, r.transport
        FROM generate_series(1, cardinality(receiver_ids)) i,
             LATERAL (SELECT * FROM postern.receivers r WHERE r.id = receiver_ids[i] OFFSET 0) r
        WHERE NOT r.enabled OR r.paused OR r.transport = 'poll' AND NOT is_poll
           OR (SELECT true FROM postern.receiver_throttles t WHERE t.receiver_id = r.id)
    LOOP
        IF NOT receiver.enabled THEN
            disabled_ids := disabled_ids || receiver.id;
        ELSIF receiver.paused OR receiver.transport = 'poll' AND NOT is_poll THEN
            row_limits[receiver.i] := 0;
        ELSIF receiver.batch IS NOT NULL AND cardinality(row_ids) >= max_rows_before_batch THEN
            row_limits[receiver.i] := 0;
            resume_delays[receiver.i] := 0;
        ELSIF receiver.batch IS NOT NULL THEN
            row_limits[receiver.i] := 0;
            locked_batch := postern.lock_batch(
                receiver.id, receiver.site_id, receiver.url_id, receiver.batch, receiver.rate_per_second, byte_limits[receiver.i] - claimed_bytes);
            resume_delays[receiver.i] := locked_batch.resume_seconds;
            IF locked_batch.row_ids IS NOT NULL THEN
                claimed_bytes := claimed_bytes + locked_batch.total_bytes;
                row_ids := row_ids || locked_batch.row_ids;
                row_receiver_ids := row_receiver_ids || array_fill(receiver.id, ARRAY[cardinality(locked_batch.row_ids)]);
                row_batch_ids := row_batch_ids || array_fill(locked_batch.batch, ARRAY[cardinality(locked_batch.row_ids)]);
            ELSIF locked_batch.resume_seconds IS NULL THEN
                required_bytes[receiver.i] := locked_batch.total_bytes;
            END IF;
        ELSE
            permits := postern.acquire_send_permits(
                receiver.id, receiver.ordered, receiver.rate_per_second, row_limits[receiver.i], min_due_ats[receiver.i]);
            row_limits[receiver.i] := permits.row_limit;
            min_due_ats[receiver.i] := permits.min_due_at;
            max_due_ats[receiver.i] := permits.max_due_at;
            resume_delays[receiver.i] := permits.resume_seconds;
            rates[receiver.i] := permits.rate;
        END IF;
    END LOOP;

    FOR candidate IN
        SELECT i, q.ctid, q.due_at, q.data_bytes FROM generate_series(1, cardinality(receiver_ids)) i, LATERAL (
            SELECT q.ctid, q.due_at, q.data_bytes FROM postern.queue q
            WHERE q.receiver_id = receiver_ids[i] AND q.due_at BETWEEN min_due_ats[i] AND coalesce(max_due_ats[i], now())
              AND (q.locked_until IS NULL OR q.locked_until <= now())
            ORDER BY q.due_at LIMIT row_limits[i] FOR UPDATE OF q SKIP LOCKED) q
    LOOP
        CONTINUE WHEN required_bytes[candidate.i] IS NOT NULL;
        min_due_ats[candidate.i] := candidate.due_at;
        -- The byte limits were all computed from the same free capacity, so each applies to the running total.
        IF claimed_bytes + candidate.data_bytes > byte_limits[candidate.i] THEN
            required_bytes[candidate.i] := candidate.data_bytes;
            IF rates[candidate.i] IS NOT NULL THEN -- the unused permits are returned
                UPDATE postern.receiver_throttles t SET next_send_at = t.next_send_at - make_interval(secs => row_limits[candidate.i] / rates[candidate.i])
                WHERE t.receiver_id = receiver_ids[candidate.i];
                resume_delays[candidate.i] := 0;
            END IF;
            CONTINUE;
        END IF;
        claimed_bytes := claimed_bytes + candidate.data_bytes;
        row_ids := row_ids || candidate.ctid;
        row_receiver_ids := row_receiver_ids || receiver_ids[candidate.i];
        row_limits[candidate.i] := row_limits[candidate.i] - 1;
        IF row_limits[candidate.i] = 0 AND resume_delays[candidate.i] IS NULL THEN
            resume_delays[candidate.i] := 0;
        END IF;
    END LOOP;

    -- The version is read after the rows were chosen, so it is never older than a delivery's URL.
    RETURN QUERY
    WITH leased AS (
        UPDATE postern.queue q
        SET lease = new_lease, locked_until = postern.get_lease_expiry(r.timeout_seconds), resent = false, batch_id = chosen.batch_id,
            expired_lease_count = q.expired_lease_count + num_nonnulls(q.lease)
        FROM unnest(row_ids, row_receiver_ids, row_batch_ids) chosen (row_id, receiver_id, batch_id),
             LATERAL (SELECT * FROM postern.receivers r WHERE r.id = chosen.receiver_id OFFSET 0) r
        WHERE q.ctid = chosen.row_id
        RETURNING q.site_id, q.event_id, q.id, q.receiver_id, r.version, r.enabled AND r.id <> ALL (disabled_ids) AS enabled,
                  q.url_id, q.due_at, q.round_attempt_count, q.expired_lease_count, q.filter_failed, q.attempts, q.batch_id
    )
    SELECT l.id, l.receiver_id, l.due_at, 0::float8, 0, l.version, l.enabled, l.url_id, l.round_attempt_count, l.expired_lease_count,
           l.filter_failed, e.name, e.occurred_at, e.job_id, CASE WHEN l.event_id IS DISTINCT FROM lag(l.event_id) OVER () THEN e.data END,
           l.attempts - l.round_attempt_count, l.batch_id, e.trace_context
    FROM (SELECT * FROM leased ORDER BY leased.id) l, LATERAL (
        SELECT * FROM postern.events e WHERE e.site_id = l.site_id AND e.id BETWEEN l.event_id AND l.event_id ORDER BY e.id LIMIT 1) e
    UNION ALL
    SELECT NULL, receiver_ids[i], min_due_ats[i], coalesce(resume_delays[i], 0), coalesce(required_bytes[i], 0),
           0, false, 0, 0, 0, false, '', now(), NULL, NULL, 0, NULL, NULL
    FROM generate_series(1, cardinality(receiver_ids)) i WHERE num_nonnulls(resume_delays[i], required_bytes[i]) > 0;
END $$;
