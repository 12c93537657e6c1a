-- record_outcomes writes outcomes, each only while its lease is the current one. A state is 'delivered',
-- 'failed', 'pending' (retry after waits) or 'released' (not sent, claimable again after waits). An outcome
-- whose age is NULL made no attempt.
--
-- It waits for no row lock. It returns the indexes of the outcomes that another transaction's lock kept out,
-- which the caller repeats later, and of those whose failure a resend or a newer lease has superseded.
CREATE OR REPLACE FUNCTION postern.record_outcomes(
    site_ids bigint[], ids uuid[], leases bigint[], states text[], waits float8[] DEFAULT NULL,
    causes text[] DEFAULT NULL, errors text[] DEFAULT NULL, error_codes text[] DEFAULT NULL,
    statuses integer[] DEFAULT NULL, ages float8[] DEFAULT NULL, durations float8[] DEFAULT NULL,
    locations text[] DEFAULT NULL, excerpts text[] DEFAULT NULL, headers text[] DEFAULT NULL,
    timings bytea[] DEFAULT NULL, response_headers bytea[] DEFAULT NULL, template_versions integer[] DEFAULT NULL,
    OUT locked_indexes integer[], OUT superseded_indexes integer[]
) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    -- One element for each outcome that can be applied.
    indexes integer[];
    row_ids tid[];
    new_states text[];
BEGIN
    SELECT array_agg(i), array_agg(q.ctid), array_agg(CASE WHEN states[i] = 'failed' AND q.resent THEN 'pending' ELSE states[i] END)
    INTO indexes, row_ids, new_states
    FROM generate_series(1, cardinality(ids)) i, LATERAL (
        SELECT ctid, resent FROM postern.queue WHERE site_id = site_ids[i] AND id = ids[i] AND lease = leases[i] FOR UPDATE SKIP LOCKED) q
    -- A delivery that fails again overwrites its dead letter, so it needs that lock too.
    WHERE states[i] <> 'failed' OR coalesce((
        SELECT EXISTS (SELECT FROM postern.dead_letters WHERE ctid = l.ctid FOR UPDATE SKIP LOCKED)
        FROM postern.dead_letters l WHERE l.site_id = site_ids[i] AND l.delivery_id BETWEEN ids[i] AND ids[i]
        ORDER BY l.delivery_id LIMIT 1), true);

    -- The attempt that delivers is stored in its delivery's row.
    IF 'delivered' = ANY (new_states) THEN
        WITH deleted AS (
            DELETE FROM postern.queue q USING unnest(indexes, row_ids, new_states) o (i, row_id, state)
            WHERE o.state = 'delivered' AND q.ctid = o.row_id
            RETURNING i, q.event_id, q.receiver_id, q.event, q.url_id, q.test, q.attempts, q.batch_id,
                      postern.get_queue_ms(q.due_at, q.wake_at, q.round_attempt_count, ages[i]) AS queue_ms
        ), counted AS (
            INSERT INTO postern.usage_increments (recorded_at, counter, site_ids)
            VALUES (now(), 'delivered', ARRAY(SELECT site_ids[i] FROM deleted WHERE NOT test AND NOT postern.is_system_event(event))))
        INSERT INTO postern.finished_deliveries (site_id, id, event_id, receiver_id, event, url_id, test, state, attempts, last_status,
                                                 started_at, duration_ms, location, excerpt, headers, queue_ms, timings, response_headers, template_version,
                                                 batch_id)
        SELECT site_ids[i], ids[i], event_id, receiver_id, event, url_id, test, 'delivered', attempts + 1, statuses[i],
               now() - make_interval(secs => ages[i]), durations[i], locations[i], excerpts[i], headers[i], queue_ms, timings[i], response_headers[i],
               template_versions[i], batch_id
        FROM deleted;
        IF 'delivered' = ALL (new_states) AND cardinality(indexes) = cardinality(ids) THEN
            RETURN;
        END IF;
    END IF;

    INSERT INTO postern.delivery_attempts (site_id, delivery_id, number, started_at, duration_ms, status, error, error_code, location, excerpt, headers,
                                           queue_ms, timings, response_headers, template_version, batch_id)
    SELECT site_ids[i], ids[i], (SELECT attempts + 1 FROM postern.queue WHERE ctid = o.row_id), now() - make_interval(secs => ages[i]),
           durations[i], statuses[i], errors[i], error_codes[i], locations[i], excerpts[i], headers[i],
           (SELECT postern.get_queue_ms(due_at, wake_at, round_attempt_count, ages[i]) FROM postern.queue WHERE ctid = o.row_id),
           timings[i], response_headers[i], template_versions[i], (SELECT batch_id FROM postern.queue WHERE ctid = o.row_id)
    FROM unnest(indexes, row_ids, new_states) o (i, row_id, state) WHERE o.state IN ('failed', 'pending') AND ages[i] IS NOT NULL;

    IF 'failed' = ANY (new_states) THEN
        WITH deleted AS (
            DELETE FROM postern.queue q USING unnest(indexes, row_ids, new_states) o (i, row_id, state)
            WHERE o.state = 'failed' AND q.ctid = o.row_id
            RETURNING i, q.event_id, q.receiver_id, q.event, q.url_id, q.test, q.attempts, q.round_attempt_count,
                      CASE WHEN ages[i] IS NOT NULL THEN q.batch_id END AS batch_id,
                      CASE WHEN ages[i] IS NULL THEN q.last_status ELSE statuses[i] END AS last_status
        ), counted AS (
            INSERT INTO postern.usage_increments (recorded_at, counter, site_ids)
            VALUES (now(), 'failed', ARRAY(SELECT site_ids[i] FROM deleted WHERE NOT test AND NOT postern.is_system_event(event)))
        ), finished AS (
            INSERT INTO postern.finished_deliveries (site_id, id, event_id, receiver_id, event, url_id, test, state, attempts,
                                                     last_status, last_error, last_error_code, cause, batch_id)
            SELECT site_ids[i], ids[i], event_id, receiver_id, event, url_id, test, 'failed', attempts + num_nonnulls(ages[i]),
                   last_status, errors[i], error_codes[i], causes[i], batch_id
            FROM deleted)
        INSERT INTO postern.dead_letters (site_id, delivery_id, event_id, receiver_id, event, failed_at, attempts,
                                          last_status, last_error, last_error_code, cause)
        SELECT site_ids[i], ids[i], event_id, receiver_id, event, now(), round_attempt_count + num_nonnulls(ages[i]),
               last_status, errors[i], error_codes[i], causes[i]
        FROM deleted
        ON CONFLICT (site_id, delivery_id) DO UPDATE
        SET (failed_at, attempts, last_status, last_error, last_error_code, cause, replayed)
          = (excluded.failed_at, excluded.attempts, excluded.last_status, excluded.last_error, excluded.last_error_code, excluded.cause, false);
    END IF;

    -- A delivery of an ordered receiver, or in a batch, keeps its position while it waits. Any other moves to its retry time.
    IF 'pending' = ANY (new_states) THEN
        UPDATE postern.queue q
        SET lease = NULL, changed_xid = pg_current_xact_id(), attempts = q.attempts + num_nonnulls(ages[i]),
            round_attempt_count = CASE WHEN q.resent THEN 0 ELSE q.round_attempt_count + 1 END,
            last_status = statuses[i], last_error = errors[i], last_error_code = error_codes[i],
            (wake_at, due_at, locked_until) = (
                SELECT retry.at, CASE WHEN r.ordered OR q.batch_id IS NOT NULL THEN q.due_at ELSE retry.at END,
                       CASE WHEN r.ordered OR q.batch_id IS NOT NULL THEN retry.at END
                FROM postern.receivers r, (SELECT now() + make_interval(secs => CASE WHEN q.resent THEN 0 ELSE waits[i] END)) retry (at)
                WHERE r.id = q.receiver_id)
        FROM unnest(indexes, row_ids, new_states) o (i, row_id, state) WHERE o.state = 'pending' AND q.ctid = o.row_id;
    END IF;

    IF 'released' = ANY (new_states) THEN
        UPDATE postern.queue q
        SET lease = NULL, changed_xid = pg_current_xact_id(),
            wake_at = now() + make_interval(secs => waits[i]), locked_until = now() + make_interval(secs => waits[i])
        FROM unnest(indexes, row_ids, new_states) o (i, row_id, state) WHERE o.state = 'released' AND q.ctid = o.row_id;
    END IF;

    locked_indexes := ARRAY(
        SELECT i FROM generate_series(1, cardinality(ids)) i
        WHERE (SELECT lease FROM postern.queue WHERE site_id = site_ids[i] AND id = ids[i]) = leases[i]);
    superseded_indexes := ARRAY(
        SELECT i FROM generate_series(1, cardinality(ids)) i
        WHERE states[i] = 'failed' AND i <> ALL (locked_indexes) AND 'failed' IS DISTINCT FROM (
            SELECT state FROM postern.finished_deliveries WHERE site_id = site_ids[i] AND id BETWEEN ids[i] AND ids[i] ORDER BY id LIMIT 1));
END $$;
