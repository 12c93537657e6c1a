-- list_due_receivers returns every receiver with a delivery for a scheduler to claim, and the due_at of its first one.
-- It skips from receiver to receiver along queue_by_receiver, so a backlog costs one probe. Deliveries that
-- are not yet due are filtered inside the index.
CREATE OR REPLACE FUNCTION postern.list_due_receivers() RETURNS TABLE (receiver uuid, min_due_at timestamptz)
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off AS $$
BEGIN
    RETURN QUERY
    WITH RECURSIVE head AS (
        (SELECT receiver_id, due_at FROM postern.queue WHERE due_at <= now() ORDER BY receiver_id, due_at LIMIT 1)
        UNION ALL
        SELECT next.receiver_id, next.due_at FROM head, LATERAL (
            SELECT receiver_id, due_at FROM postern.queue WHERE receiver_id > head.receiver_id AND due_at <= now()
            ORDER BY receiver_id, due_at LIMIT 1) next
    )
    SELECT head.receiver_id, claimable.due_at
    FROM head, LATERAL (
        SELECT q.due_at FROM postern.queue q
        WHERE q.receiver_id = head.receiver_id AND q.due_at BETWEEN head.due_at AND now()
          AND (q.locked_until IS NULL OR q.locked_until <= now())
        ORDER BY q.due_at LIMIT 1) claimable
    WHERE (
        SELECT NOT r.enabled OR NOT r.paused AND r.transport = 'push' AND CASE
                   WHEN NOT r.ordered AND r.batch IS NULL THEN true
                   WHEN claimable.due_at <> head.due_at THEN false
                   ELSE r.batch IS NULL OR postern.is_batch_due(r.id, r.batch, head.due_at) END
               AND coalesce((SELECT t.next_send_at <= now() FROM postern.receiver_throttles t WHERE t.receiver_id = r.id), true)
        FROM postern.receivers r WHERE r.id = head.receiver_id);
END $$;
