-- How events come in. Functions on the hot path pin their plans: the queue is often empty when it
-- is analysed and a million rows long a minute later.

-- +goose Up

-- An event's id is a UUIDv7 whose last 16 bits are zero. Its deliveries count up in those bits, so
-- one index finds deliveries by id, by event and by time.
CREATE FUNCTION postern.new_event_id(micros bigint) RETURNS uuid LANGUAGE sql VOLATILE
RETURN encode(int8send(((micros / 1000) << 16) | x'7000'::bigint | ((micros % 1000) << 2))
              || substring(uuid_send(gen_random_uuid()) FROM 9 FOR 6) || '\x0000'::bytea, 'hex')::uuid;

CREATE FUNCTION postern.accepted_at(id uuid) RETURNS timestamptz LANGUAGE sql STABLE
RETURN (SELECT to_timestamp(0) + ((stamp >> 16) * 1000 + (stamp & 4095) / 4) * interval '1 microsecond'
        FROM (SELECT ('x' || left(replace(id::text, '-', ''), 16))::bit(64)::bigint) first_half (stamp));

CREATE FUNCTION postern.delivery_id(event_id uuid, number bigint) RETURNS uuid LANGUAGE sql IMMUTABLE
RETURN encode(substring(uuid_send(event_id) FOR 14) || substring(int8send(number) FROM 7), 'hex')::uuid;

-- jsonb refuses the escapes for NUL and half a surrogate pair, so for reading they become U+FFFD.
-- Data that is still past its limits (1e999999, say) gives NULL.
-- +goose StatementBegin
CREATE FUNCTION postern.readable(data text) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN data::jsonb;
EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
    BEGIN
        RETURN regexp_replace(replace(data, '\\', '\u005c'), '\\u(0000|d[89a-f]..)', '\\ufffd', 'gi')::jsonb;
    EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
        RETURN NULL;
    END;
END $$;
-- +goose StatementEnd

-- Data that cannot be read or judged passes: sending too much is better than dropping an event unseen.
-- +goose StatementBegin
CREATE FUNCTION postern.passes(filter text, document jsonb) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN document IS NULL OR jsonb_path_match(document, filter::jsonpath, silent => true) IS TRUE;
EXCEPTION WHEN data_exception OR program_limit_exceeded OR feature_not_supported THEN
    RETURN true; -- "silent" lets some errors through, such as an overflow in ceiling()
END $$;
-- +goose StatementEnd

CREATE FUNCTION postern.is_notice(event text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN event IN ('postern.receiver.failing', 'postern.receiver.disabled', 'postern.receiver.recovered', 'postern.delivery.failed');

-- Postern's own notices go only to receivers that name them.
CREATE FUNCTION postern.subscribes(patterns text[], event text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN postern.is_notice(event) THEN event = ANY (patterns)
    ELSE cardinality(patterns) = 0 OR lower(event COLLATE "C") LIKE ANY (patterns)
END;

-- fan_out is the one rule for which deliveries a new event gets. PostgreSQL inlines it into each caller's plan.
-- +goose StatementBegin
CREATE FUNCTION postern.fan_out(site bigint, event_id uuid, event text, data text, only_to uuid DEFAULT NULL, never_to uuid DEFAULT NULL)
RETURNS TABLE (id uuid, receiver_id uuid, url text, timeout_seconds float8) LANGUAGE sql STABLE AS $$
    SELECT postern.delivery_id(event_id, row_number() OVER ()), r.id, r.url, r.timeout_seconds
    FROM postern.receivers r
    WHERE r.site_id = site AND r.enabled
      AND CASE WHEN only_to IS NOT NULL THEN r.id = only_to
               WHEN postern.subscribes(r.patterns, event) AND r.id IS DISTINCT FROM never_to
               -- As a subquery, the data is parsed once for all the filters, and only if one is met.
               THEN r.filter = '' OR postern.passes(r.filter, (SELECT postern.readable(data))) END
$$;
-- +goose StatementEnd

-- reserve_keys stores the idempotency keys of new requests. For each event it answers with the id to
-- use: its own if the request is new, the original's if it is a repeat, NULL if the content differs.
-- +goose StatementBegin
CREATE FUNCTION postern.reserve_keys(
    ids uuid[], site_ids bigint[], names text[], datas text[], occurred_ats timestamptz[], job_ids text[],
    requests integer[], keys text[]
) RETURNS uuid[] LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    fingerprints bytea[];
    kept_ids uuid[];
BEGIN
    WITH keyed AS (
        SELECT e.request, e.site_id, e.key, array_agg(e.id ORDER BY e.place) AS event_ids,
               sha256(string_agg(sha256(convert_to(
                   json_build_array(e.name, extract(epoch FROM e.occurred_at), e.job_id) || e.data, 'UTF8')), '' ORDER BY e.place)) AS fingerprint
        FROM unnest(ids, site_ids, names, datas, occurred_ats, job_ids, requests, keys)
             WITH ORDINALITY e (id, site_id, name, data, occurred_at, job_id, request, key, place)
        WHERE e.key IS NOT NULL
        GROUP BY e.request, e.site_id, e.key
    ), reserved AS (
        -- Sorted, so that two statements never wait on each other.
        INSERT INTO postern.idempotency_keys (site_id, key, fingerprint, event_ids)
        SELECT site_id, key, fingerprint, event_ids FROM keyed ORDER BY site_id, key, request
        ON CONFLICT DO NOTHING
    )
    SELECT array_agg(keyed.fingerprint ORDER BY e.place) INTO fingerprints
    FROM unnest(requests) WITH ORDINALITY e (request, place) LEFT JOIN keyed USING (request);

    kept_ids := ARRAY(
        SELECT CASE WHEN e.key IS NULL THEN e.id ELSE (
            SELECT k.event_ids[e.place - array_position(requests, e.request) + 1]
            FROM postern.idempotency_keys k
            WHERE k.site_id = e.site_id AND k.key = e.key AND k.fingerprint = e.fingerprint) END
        FROM unnest(ids, site_ids, requests, keys, fingerprints) WITH ORDINALITY e (id, site_id, request, key, fingerprint, place)
        ORDER BY e.place);

    -- The original can be visible before a synchronous standby has it. A repeat must wait for the standby
    -- too, which only a commit that wrote something does. This lock is a write, and holds up no other repeat.
    IF kept_ids <> ids THEN
        PERFORM FROM unnest(ids, kept_ids, site_ids, keys) e (id, kept_id, site_id, key), LATERAL (
            SELECT FROM postern.idempotency_keys k WHERE k.site_id = e.site_id AND k.key = e.key FOR KEY SHARE) original
        WHERE e.kept_id <> e.id;
    END IF;
    RETURN kept_ids;
END $$;
-- +goose StatementEnd

-- lease_end allows ten seconds beyond the receiver's timeout for recording the outcome.
CREATE FUNCTION postern.lease_end(timeout_seconds float8) RETURNS timestamptz LANGUAGE sql VOLATILE
RETURN clock_timestamp() + make_interval(secs => timeout_seconds + 10);

-- accept stores events and queues their deliveries. The arrays up to keys hold one element per event;
-- the events of a batch share a request number and a key.
--
-- A scheduler with room to spare may offer to send at once. Deliveries to the offered receivers, for
-- events up to the offered place, are then stored already leased, which saves a claim.
-- +goose StatementBegin
CREATE FUNCTION postern.accept(
    site_ids bigint[], names text[], datas text[], occurred_ats timestamptz[], job_ids text[],
    requests integer[] DEFAULT NULL, keys text[] DEFAULT NULL,
    only_to uuid DEFAULT NULL, never_to uuid DEFAULT NULL,
    offered_lease bigint DEFAULT NULL, offered_receivers uuid[] DEFAULT NULL,
    offered_versions integer[] DEFAULT NULL, offered_places integer[] DEFAULT NULL,
    OUT accepted_at timestamptz, OUT event_ids uuid[], OUT new_ids uuid[],
    OUT delivery_ids uuid[], OUT receiver_ids uuid[], OUT leased boolean[]
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    micros bigint;
BEGIN
    -- Each event is stamped a microsecond after the one before, which keeps a batch in order.
    accepted_at := clock_timestamp();
    micros := extract(epoch FROM accepted_at) * 1000000;
    FOR place IN 1 .. cardinality(names) LOOP
        new_ids[place] := postern.new_event_id(micros + place);
    END LOOP;
    event_ids := new_ids;
    IF keys IS NOT NULL THEN
        event_ids := postern.reserve_keys(new_ids, site_ids, names, datas, occurred_ats, job_ids, requests, keys);
    END IF;

    -- Subscripts, not unnest, which would copy each event's data twice more.
    INSERT INTO postern.events (site_id, id, name, data, occurred_at, job_id, idempotency_key, test)
    SELECT site_ids[e], new_ids[e], names[e], datas[e], coalesce(occurred_ats[e], accepted_at), job_ids[e], keys[e], only_to IS NOT NULL
    FROM generate_series(1, cardinality(names)) e WHERE new_ids[e] = event_ids[e];

    -- An offer is void if its receiver has changed since the scheduler read it, or must take turns.
    offered_places := ARRAY(
        SELECT (SELECT offered_places[o] FROM postern.receivers r
                WHERE r.id = offered_receivers[o] AND r.version = offered_versions[o] AND NOT r.paused
                  AND NOT EXISTS (SELECT FROM postern.paces p WHERE p.receiver_id = offered_receivers[o]))
        FROM generate_series(1, cardinality(offered_receivers)) o);

    WITH queued AS (
        INSERT INTO postern.queue (site_id, id, event_id, receiver_id, event, url, size, test, due_at, lease, held_until)
        SELECT site_ids[e], d.id, new_ids[e], d.receiver_id, names[e], d.url, octet_length(datas[e]),
               only_to IS NOT NULL, accepted_at + e * interval '1 microsecond',
               CASE WHEN offer.taken THEN offered_lease END, CASE WHEN offer.taken THEN postern.lease_end(d.timeout_seconds) END
        FROM generate_series(1, cardinality(names)) e,
             postern.fan_out(site_ids[e], new_ids[e], names[e], datas[e], only_to, never_to) d,
             LATERAL (SELECT e <= offered_places[array_position(offered_receivers, d.receiver_id)]) offer (taken)
        WHERE new_ids[e] = event_ids[e]
        RETURNING id, receiver_id, lease
    )
    SELECT array_agg(id), array_agg(receiver_id), array_agg(lease IS NOT NULL)
    INTO delivery_ids, receiver_ids, leased FROM queued;
END $$;
-- +goose StatementEnd

-- emit is the way in for an application's own transaction. Its checks mirror NewEvent.clean in Go.
-- It has inserts of its own: for one event, starting those of accept costs more than writing the rows.
-- +goose StatementBegin
CREATE FUNCTION postern.emit(
    site text, event text, data text,
    idempotency_key text DEFAULT NULL, occurred_at timestamptz DEFAULT NULL, job_id text DEFAULT NULL
) RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    blanks CONSTANT text := E' \t\r\n';
    site_id bigint;
    problem text;
    accepted_at timestamptz;
    new_id uuid;
    event_id uuid;
BEGIN
    SELECT s.id INTO site_id FROM postern.sites s WHERE s.slug = lower(btrim(site, blanks) COLLATE "C") AND s.deleted_at IS NULL;
    event := btrim(event, blanks);
    idempotency_key := nullif(btrim(idempotency_key, blanks), '');
    IF starts_with(data, E'\uFEFF') THEN
        data := substr(data, 2);
    END IF;
    problem := CASE
        WHEN site_id IS NULL THEN format('there is no site %L', left(site, 64))
        WHEN event IS NULL OR length(event) > 128 OR event COLLATE "C" !~ '^[A-Za-z0-9._-]+$'
            THEN 'event must be 1 to 128 letters, digits, ".", "_" or "-"'
        WHEN postern.is_notice(lower(event COLLATE "C")) THEN format('only Postern itself emits %s', event)
        WHEN octet_length(data) > 1048576 THEN 'data is over the limit of 1 MiB'
        WHEN length(idempotency_key) > 255 THEN 'idempotency_key is over the limit of 255 characters'
        WHEN length(job_id) > 255 THEN 'job_id is over the limit of 255 characters'
        WHEN occurred_at < '0001-01-01Z' OR occurred_at >= '10000-01-01Z' THEN 'occurred_at must be in the years 1 to 9999'
        WHEN json_typeof(data::json) IS DISTINCT FROM 'object' THEN 'data must be a JSON object'
    END;
    IF problem IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'postern.emit: ' || problem;
    END IF;

    occurred_at := date_trunc('milliseconds', occurred_at);
    job_id := nullif(job_id, '');
    accepted_at := clock_timestamp();
    new_id := postern.new_event_id((extract(epoch FROM accepted_at) * 1000000)::bigint);
    IF idempotency_key IS NOT NULL THEN
        event_id := (postern.reserve_keys(
            ARRAY[new_id], ARRAY[site_id], ARRAY[event], ARRAY[data], ARRAY[occurred_at], ARRAY[job_id], '{1}', ARRAY[idempotency_key]))[1];
        IF event_id IS NULL THEN
            RAISE unique_violation USING MESSAGE = 'postern.emit: this idempotency_key was already used for other content';
        ELSIF event_id <> new_id THEN
            RETURN event_id;
        END IF;
    END IF;

    INSERT INTO postern.events (site_id, id, name, data, occurred_at, job_id, idempotency_key, test)
    VALUES (site_id, new_id, event, data, coalesce(occurred_at, accepted_at), job_id, idempotency_key, false);
    INSERT INTO postern.queue (site_id, id, event_id, receiver_id, event, url, size, test, due_at)
    SELECT site_id, d.id, new_id, d.receiver_id, event, d.url, octet_length(data), false, accepted_at
    FROM postern.fan_out(site_id, new_id, event, data) d;
    RETURN new_id;
END $$;
-- +goose StatementEnd

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA postern FROM PUBLIC;
