-- erase_batch_responses removes the responses to the given batches. Every member of a batch stores a copy of its
-- response, which may quote the data of any other member.
CREATE OR REPLACE FUNCTION postern.erase_batch_responses(site bigint, batch_ids uuid[]) RETURNS void LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    member_ids CONSTANT uuid[] := ARRAY(
        SELECT DISTINCT unnest(b.delivery_ids) FROM unnest(batch_ids) requested (id), LATERAL (
            SELECT delivery_ids FROM postern.batches WHERE site_id = site AND id = requested.id OFFSET 0) b);
    row_ids tid[];
BEGIN
    -- The response to a request in flight is discarded. Its members are sent again, in a new batch, when their lease expires.
    row_ids := ARRAY(
        SELECT q.ctid FROM unnest(member_ids) member (id), LATERAL (
            SELECT ctid, batch_id, lease FROM postern.queue WHERE site_id = site AND id = member.id FOR UPDATE) q
        WHERE q.batch_id = ANY (batch_ids) AND q.lease IS NOT NULL);
    UPDATE postern.queue SET lease = 0 WHERE ctid = ANY (row_ids);

    -- A resend moves a response from this table to the next, so they are read in that order.
    row_ids := ARRAY(
        SELECT d.ctid FROM unnest(member_ids) member (id), LATERAL (
            SELECT ctid, batch_id FROM postern.finished_deliveries
            WHERE site_id = site AND id BETWEEN member.id AND member.id ORDER BY id LIMIT 1 FOR UPDATE) d
        WHERE d.batch_id = ANY (batch_ids));
    UPDATE postern.finished_deliveries SET location = '', excerpt = '', response_headers = NULL
    WHERE ctid = ANY (row_ids) AND (location <> '' OR excerpt <> '' OR response_headers IS NOT NULL);

    row_ids := ARRAY(
        SELECT a.ctid FROM unnest(member_ids) member (id), LATERAL (
            SELECT ctid FROM postern.delivery_attempts WHERE delivery_id = member.id AND batch_id = ANY (batch_ids) FOR UPDATE) a);
    UPDATE postern.delivery_attempts SET location = '', excerpt = '', response_headers = NULL
    WHERE ctid = ANY (row_ids) AND (location <> '' OR excerpt <> '' OR response_headers IS NOT NULL);
END $$;
