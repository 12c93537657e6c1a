-- insert_events stores events and queues their deliveries. The arrays up to keys, and trace_contexts, have one element per event;
-- the events of a batch share a request number and a key.
--
-- A scheduler may have reserved capacity to send at once. Deliveries to reserved_receiver_ids, for events
-- up to each one's max_event_indexes, are then stored already leased, which saves a claim.
CREATE OR REPLACE FUNCTION postern.insert_events(
    site_ids bigint[], names text[], datas text[], occurred_ats timestamptz[], job_ids text[],
    requests integer[] DEFAULT NULL, keys text[] DEFAULT NULL,
    only_receiver_id uuid DEFAULT NULL, excluded_receiver_id uuid DEFAULT NULL,
    schema_version integer DEFAULT NULL, reserved_lease bigint DEFAULT NULL, reserved_receiver_ids uuid[] DEFAULT NULL,
    reserved_versions integer[] DEFAULT NULL, max_event_indexes integer[] DEFAULT NULL, trace_contexts bytea[] DEFAULT NULL,
    OUT accepted_at timestamptz, OUT event_ids uuid[], OUT new_ids uuid[],
    OUT delivery_ids uuid[], OUT receiver_ids uuid[], OUT leased boolean[]
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    micros bigint;
    counted_site_ids bigint[] := site_ids;
BEGIN
    -- Each event is stamped a microsecond after the one before, which keeps a batch in order.
    accepted_at := clock_timestamp();
    micros := extract(epoch FROM accepted_at) * 1000000;
    FOR event_index IN 1 .. cardinality(names) LOOP
        new_ids[event_index] := postern.new_event_id(micros + event_index);
    END LOOP;
    event_ids := new_ids;
    IF keys IS NOT NULL THEN
        event_ids := postern.reserve_idempotency_keys(new_ids, site_ids, names, datas, occurred_ats, job_ids, requests, keys);
    END IF;

    -- Subscripts, not unnest, which would copy each event's data twice more.
    INSERT INTO postern.events (site_id, id, name, data, occurred_at, job_id, idempotency_key, test, trace_context)
    SELECT site_ids[e], new_ids[e], names[e], datas[e], coalesce(occurred_ats[e], accepted_at), job_ids[e], keys[e], only_receiver_id IS NOT NULL,
           trace_contexts[e]
    FROM generate_series(1, cardinality(names)) e WHERE new_ids[e] = event_ids[e];

    -- A system event is never stored together with an application's.
    IF only_receiver_id IS NULL AND NOT postern.is_system_event(names[1]) THEN
        IF event_ids <> new_ids THEN
            counted_site_ids := ARRAY(SELECT site_ids[e] FROM generate_series(1, cardinality(names)) e WHERE new_ids[e] = event_ids[e]);
        END IF;
        INSERT INTO postern.usage_increments (recorded_at, counter, site_ids) VALUES (accepted_at, 'events', counted_site_ids);
    END IF;

    -- A reservation is void if its receiver is throttled or has changed since the scheduler read it.
    max_event_indexes := ARRAY(
        SELECT (SELECT max_event_indexes[o] FROM postern.receivers r
                WHERE r.id = reserved_receiver_ids[o] AND r.version = reserved_versions[o] AND NOT r.paused
                  AND NOT EXISTS (SELECT FROM postern.receiver_throttles p WHERE p.receiver_id = reserved_receiver_ids[o]))
        FROM generate_series(1, cardinality(reserved_receiver_ids)) o WHERE schema_version >= postern.min_schema_version());

    WITH queued AS (
        INSERT INTO postern.queue (site_id, id, event_id, receiver_id, event, url_id, data_bytes, test, due_at, lease, locked_until, changed_xid, filter_failed)
        SELECT site_ids[e], d.id, new_ids[e], d.receiver_id, names[e], d.url_id, octet_length(datas[e]),
               only_receiver_id IS NOT NULL, accepted_at + e * interval '1 microsecond',
               CASE WHEN r.reserved THEN reserved_lease END, CASE WHEN r.reserved THEN postern.get_lease_expiry(d.timeout_seconds) END,
               CASE WHEN r.reserved THEN NULL ELSE pg_current_xact_id() END, d.filter_failed
        FROM generate_series(1, cardinality(names)) e,
             postern.fan_out(site_ids[e], new_ids[e], names[e], datas[e], only_receiver_id, excluded_receiver_id) d,
             LATERAL (SELECT NOT d.filter_failed AND e <= max_event_indexes[array_position(reserved_receiver_ids, d.receiver_id)]) r (reserved)
        WHERE new_ids[e] = event_ids[e]
        RETURNING id, receiver_id, lease
    )
    SELECT array_agg(id), array_agg(receiver_id), array_agg(lease IS NOT NULL)
    INTO delivery_ids, receiver_ids, leased FROM queued;
END $$;
