-- reserve_idempotency_keys stores the keys of new requests. For each event it returns the id to report: the
-- event's own if the request is new, the original's if it is a repeat, and NULL if the content differs.
CREATE OR REPLACE FUNCTION postern.reserve_idempotency_keys(
    ids uuid[], site_ids bigint[], names text[], datas text[], occurred_ats timestamptz[], job_ids text[],
    requests integer[], keys text[]
) RETURNS uuid[] LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    fingerprints bytea[];
    result_ids uuid[];
BEGIN
    WITH keyed AS (
        SELECT e.request, e.site_id, e.key, array_agg(e.id ORDER BY e.event_index) AS event_ids,
               sha256(string_agg(sha256(convert_to(
                   json_build_array(e.name, extract(epoch FROM e.occurred_at), e.job_id) || e.data, 'UTF8')), '' ORDER BY e.event_index)) AS fingerprint
        FROM unnest(ids, site_ids, names, datas, occurred_ats, job_ids, requests, keys)
             WITH ORDINALITY e (id, site_id, name, data, occurred_at, job_id, request, key, event_index)
        WHERE e.key IS NOT NULL
        GROUP BY e.request, e.site_id, e.key
    ), reserved AS (
        -- Sorted, so that two statements never wait on each other.
        INSERT INTO postern.idempotency_keys (site_id, key, fingerprint, event_ids)
        SELECT site_id, key, fingerprint, event_ids FROM keyed ORDER BY site_id, key, request
        ON CONFLICT DO NOTHING
    )
    SELECT array_agg(keyed.fingerprint ORDER BY e.event_index) INTO fingerprints
    FROM unnest(requests) WITH ORDINALITY e (request, event_index) LEFT JOIN keyed USING (request);

    result_ids := ARRAY(
        SELECT CASE WHEN e.key IS NULL THEN e.id ELSE (
            SELECT k.event_ids[e.event_index - array_position(requests, e.request) + 1]
            FROM postern.idempotency_keys k
            WHERE k.site_id = e.site_id AND k.key = e.key AND k.fingerprint = e.fingerprint) END
        FROM unnest(ids, site_ids, requests, keys, fingerprints) WITH ORDINALITY e (id, site_id, request, key, fingerprint, event_index)
        ORDER BY e.event_index);

    -- The original can be visible before a synchronous standby has it. A repeat must wait for the standby
    -- too, which only a commit that wrote something does. This lock is a write, and blocks no other repeat.
    IF result_ids <> ids THEN
        PERFORM FROM unnest(ids, result_ids, site_ids, keys) e (id, result_id, site_id, key), LATERAL (
            SELECT FROM postern.idempotency_keys k WHERE k.site_id = e.site_id AND k.key = e.key FOR KEY SHARE) original
        WHERE e.result_id <> e.id;
    END IF;
    RETURN result_ids;
END $$;
