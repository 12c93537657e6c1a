-- How deliveries go out: find what is due, claim it, record the outcome.

-- +goose Up

-- due_receivers lists the receivers with something to claim, and where in its line that starts. It hops
-- from receiver to receiver along the index, so neither idle receivers nor long backlogs cost anything.
-- +goose StatementBegin
CREATE FUNCTION postern.due_receivers() RETURNS TABLE (receiver uuid, since timestamptz)
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY
    WITH RECURSIVE head AS (
        (SELECT receiver_id, due_at FROM postern.queue ORDER BY receiver_id, due_at LIMIT 1)
        UNION ALL
        SELECT next.* FROM head, LATERAL (
            SELECT receiver_id, due_at FROM postern.queue WHERE receiver_id > head.receiver_id
            ORDER BY receiver_id, due_at LIMIT 1) next
    )
    SELECT head.receiver_id, free.due_at
    FROM head, LATERAL (
        SELECT q.due_at FROM postern.queue q
        WHERE q.receiver_id = head.receiver_id AND q.due_at BETWEEN head.due_at AND now()
          AND (q.held_until IS NULL OR q.held_until <= now())
        ORDER BY q.due_at LIMIT 1) free
    WHERE head.due_at <= now() AND (
        SELECT NOT r.enabled OR NOT r.paused AND coalesce(p.next_turn_at <= now(), true)
               AND (NOT r.ordered OR free.due_at = head.due_at)
        FROM postern.receivers r LEFT JOIN postern.paces p ON p.receiver_id = r.id WHERE r.id = head.receiver_id);
END $$;
-- +goose StatementEnd

-- take_turns says how many deliveries a paced receiver may be sent now, and from where in its line.
-- The lock on its pace lasts until the claim commits, which makes the limits hold across replicas.
-- +goose StatementBegin
CREATE FUNCTION postern.take_turns(receiver uuid, ordered boolean, limited_rate float8, INOUT room integer, INOUT since timestamptz)
LANGUAGE plpgsql AS $$
DECLARE
    pace postern.paces;
    rate float8;
    moment timestamptz := clock_timestamp();
    held_until timestamptz;
BEGIN
    SELECT * INTO pace FROM postern.paces WHERE receiver_id = receiver FOR UPDATE SKIP LOCKED;
    IF NOT FOUND OR pace.next_turn_at > moment THEN
        room := 0;
        RETURN;
    END IF;

    IF ordered THEN
        SELECT q.due_at, q.held_until INTO since, held_until
        FROM postern.queue q WHERE q.receiver_id = receiver ORDER BY q.due_at LIMIT 1;
        -- A transaction that commits late can put its delivery ahead of the one in flight.
        room := (since IS NOT NULL AND coalesce(held_until <= moment, true) AND NOT EXISTS (
            SELECT FROM postern.queue q
            WHERE q.receiver_id = receiver AND q.due_at = pace.last_due_at AND q.lease IS NOT NULL AND q.held_until > moment))::integer;
    END IF;

    rate := least(nullif(limited_rate, 0), pace.slowed_rate);
    IF rate IS NOT NULL THEN
        -- Unused turns are kept for a little over one sweep, and no longer, so a burst stays small.
        pace.next_turn_at := greatest(pace.next_turn_at, moment - interval '140 milliseconds');
        SELECT count(*) INTO room FROM (
            SELECT FROM postern.queue q
            WHERE q.receiver_id = receiver AND q.due_at BETWEEN since AND moment AND coalesce(q.held_until <= moment, true)
            LIMIT least(room, 1 + floor(extract(epoch FROM moment - pace.next_turn_at) * rate))) waiting;
        pace.next_turn_at := pace.next_turn_at + make_interval(secs => room / rate);
    END IF;

    IF room > 0 THEN
        UPDATE postern.paces SET next_turn_at = pace.next_turn_at, last_due_at = since WHERE receiver_id = receiver;
    END IF;
END $$;
-- +goose StatementEnd

-- claim leases due deliveries: for each receiver as many as it has room for, in sends and in bytes.
-- Those of a disabled receiver are claimed too, to be failed with that reason. An event's deliveries
-- come together, and only the first carries its data.
-- +goose StatementBegin
CREATE FUNCTION postern.claim(new_lease bigint, receiver_ids uuid[], sinces timestamptz[], rooms integer[], byte_rooms bigint[])
RETURNS TABLE (
    id uuid, receiver_id uuid, version integer, enabled boolean, url text, due_at timestamptz, spent integer, losses integer,
    event text, occurred_at timestamptz, job_id text, data text
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    disabled uuid[];
    paced record;
    untils timestamptz[];
    due record;
    lane integer;
    byte_room bigint;
    picked tid[] := '{}';
    picked_bytes bigint := 0;
BEGIN
    -- Read once: each statement below has its own snapshot, and a receiver that was resumed or enabled
    -- between two of them would skip its turn.
    SELECT array_agg(r.id) FILTER (WHERE NOT r.enabled), array_agg(CASE WHEN NOT (r.enabled AND r.paused) THEN rooms[w] ELSE 0 END ORDER BY w)
    INTO disabled, rooms
    FROM generate_series(1, cardinality(receiver_ids)) w
    LEFT JOIN LATERAL (SELECT r.id, r.enabled, r.paused FROM postern.receivers r WHERE r.id = receiver_ids[w] OFFSET 0) r ON true;
    disabled := coalesce(disabled, '{}');

    FOR paced IN
        SELECT w, r.ordered, turns.room, turns.since
        FROM postern.paces p, array_position(receiver_ids, p.receiver_id) w,
             LATERAL (SELECT * FROM postern.receivers r WHERE r.id = p.receiver_id AND r.id <> ALL (disabled) AND rooms[w] > 0 OFFSET 0) r,
             postern.take_turns(r.id, r.ordered, r.rate_per_second, rooms[w], sinces[w]) turns
        WHERE p.receiver_id = ANY (receiver_ids)
    LOOP
        rooms[paced.w] := paced.room;
        sinces[paced.w] := paced.since;
        untils[paced.w] := CASE WHEN paced.ordered THEN paced.since END;
    END LOOP;

    FOR due IN
        SELECT w, q.ctid, q.size FROM generate_series(1, cardinality(receiver_ids)) w, LATERAL (
            SELECT q.ctid, q.size FROM postern.queue q
            WHERE q.receiver_id = receiver_ids[w] AND q.due_at BETWEEN sinces[w] AND least(untils[w], now())
              AND (q.held_until IS NULL OR q.held_until <= now())
            ORDER BY q.due_at LIMIT rooms[w] FOR UPDATE OF q SKIP LOCKED) q
    LOOP
        IF due.w IS DISTINCT FROM lane THEN
            lane := due.w;
            -- Each byte room was worked out as half of what was free before this call.
            byte_room := byte_rooms[lane] - picked_bytes / 2;
        END IF;
        byte_room := byte_room - due.size;
        IF byte_room >= 0 THEN
            picked := picked || due.ctid;
            picked_bytes := picked_bytes + due.size;
        END IF;
    END LOOP;

    RETURN QUERY
    WITH leased AS (
        UPDATE postern.queue q
        SET lease = new_lease, held_until = postern.lease_end(r.timeout_seconds), resent = false,
            losses = q.losses + (q.lease IS NOT NULL)::integer
        FROM postern.receivers r WHERE q.ctid = ANY (picked) AND r.id = q.receiver_id
        RETURNING q.site_id, q.event_id, q.id, q.receiver_id, r.version, r.enabled AND r.id <> ALL (disabled) AS enabled,
                  q.url, q.due_at, q.spent, q.losses
    )
    SELECT l.id, l.receiver_id, l.version, l.enabled, l.url, l.due_at, l.spent, l.losses, e.name, e.occurred_at, e.job_id,
           CASE WHEN l.event_id IS DISTINCT FROM lag(l.event_id) OVER () THEN e.data END
    FROM (SELECT * FROM leased ORDER BY leased.id) l,
         LATERAL (SELECT * FROM postern.events e WHERE e.site_id = l.site_id AND e.id = l.event_id OFFSET 0) e;
END $$;
-- +goose StatementEnd

-- record writes outcomes, each only while its lease is the current one. An outcome without an age made
-- no attempt. After a resend in mid-flight, a failure gives way to the new round. It returns the
-- deliveries that were to fail and have not.
-- +goose StatementBegin
CREATE FUNCTION postern.record(
    site_ids bigint[], ids uuid[], leases bigint[], states text[], waits float8[], causes text[],
    statuses integer[], errors text[], ages float8[], durations float8[], locations text[], excerpts text[], headers text[]
) RETURNS SETOF uuid LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET enable_material = off SET jit = off AS $$
BEGIN
    WITH ended AS (
        DELETE FROM postern.queue q USING generate_series(1, cardinality(ids)) o
        WHERE q.site_id = site_ids[o] AND q.id = ids[o] AND q.lease = leases[o]
          AND (states[o] = 'delivered' OR states[o] = 'failed' AND NOT q.resent)
        RETURNING o, q.event_id, q.receiver_id, q.event, q.url, q.test, q.spent, q.attempts + num_nonnulls(ages[o]) AS number,
                  CASE WHEN ages[o] IS NULL THEN q.last_status ELSE statuses[o] END AS last_status
    ), delivered AS (
        INSERT INTO postern.settled (site_id, id, event_id, receiver_id, event, url, test, state, attempts, last_status,
                                     started_at, duration_ms, location, excerpt, headers)
        SELECT site_ids[o], ids[o], event_id, receiver_id, event, url, test, 'delivered', number, last_status,
               now() - make_interval(secs => ages[o]), durations[o], locations[o], excerpts[o], headers[o]
        FROM ended WHERE states[o] = 'delivered'
    ), failed AS (
        SELECT * FROM ended WHERE states[o] = 'failed'
    ), settling AS (
        INSERT INTO postern.settled (site_id, id, event_id, receiver_id, event, url, test, state, attempts, last_status, last_error, cause)
        SELECT site_ids[o], ids[o], event_id, receiver_id, event, url, test, 'failed', number, last_status, errors[o], causes[o] FROM failed
    ), dying AS (
        INSERT INTO postern.dead_letters (site_id, delivery_id, event_id, receiver_id, event, failed_at, attempts, last_status, last_error, cause)
        SELECT site_ids[o], ids[o], event_id, receiver_id, event, now(), spent + num_nonnulls(ages[o]), last_status, errors[o], causes[o]
        FROM failed
        ON CONFLICT (site_id, delivery_id) DO UPDATE
        SET (failed_at, attempts, last_status, last_error, cause, replayed)
          = (excluded.failed_at, excluded.attempts, excluded.last_status, excluded.last_error, excluded.cause, false)
    ), postponed AS (
        -- An ordered receiver's delivery waits in its place; any other goes to the back of the line.
        UPDATE postern.queue q
        SET lease = NULL, attempts = q.attempts + num_nonnulls(ages[o]), last_status = statuses[o], last_error = errors[o],
            (spent, due_at, held_until) = (
                SELECT CASE WHEN q.resent THEN 0 ELSE q.spent + 1 END,
                       CASE WHEN r.ordered THEN q.due_at ELSE next.at END,
                       CASE WHEN r.ordered THEN next.at END
                FROM postern.receivers r,
                     (SELECT now() + make_interval(secs => CASE WHEN q.resent THEN 0 ELSE waits[o] END)) next (at)
                WHERE r.id = q.receiver_id)
        FROM generate_series(1, cardinality(ids)) o
        WHERE states[o] <> 'delivered' AND o NOT IN (SELECT failed.o FROM failed)
          AND q.site_id = site_ids[o] AND q.id = ids[o] AND q.lease = leases[o]
        RETURNING o, q.attempts AS number
    )
    INSERT INTO postern.other_attempts (site_id, delivery_id, number, started_at, duration_ms, status, error, location, excerpt, headers)
    SELECT site_ids[o], ids[o], number, now() - make_interval(secs => ages[o]), durations[o], statuses[o], errors[o],
           locations[o], excerpts[o], headers[o]
    FROM (SELECT o, number FROM failed UNION ALL SELECT o, number FROM postponed) recorded WHERE ages[o] IS NOT NULL;

    IF 'failed' = ANY (states) THEN
        RETURN QUERY SELECT ids[o] FROM generate_series(1, cardinality(ids)) o
        WHERE states[o] = 'failed'
          AND (SELECT s.state FROM postern.settled s WHERE s.site_id = site_ids[o] AND s.id = ids[o]) IS DISTINCT FROM 'failed';
    END IF;
END $$;
-- +goose StatementEnd

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA postern FROM PUBLIC;
