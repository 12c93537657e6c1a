-- list_pollable_receivers returns those of receiver_ids for which a poll may find a delivery now, or whose
-- version is no longer the one in versions.
CREATE OR REPLACE FUNCTION postern.list_pollable_receivers(receiver_ids uuid[], versions integer[]) RETURNS SETOF uuid
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT r.id FROM unnest(receiver_ids, versions) waiting (id, version),
         LATERAL (SELECT id, version, enabled, paused, ordered, batch FROM postern.receivers WHERE id = waiting.id OFFSET 0) r
    WHERE r.version <> waiting.version OR NOT r.enabled OR NOT r.paused AND (
        SELECT CASE WHEN NOT r.ordered AND r.batch IS NULL THEN true
                    ELSE q.due_at = (SELECT h.due_at FROM postern.queue h WHERE h.receiver_id = r.id ORDER BY h.due_at LIMIT 1)
                         AND (r.batch IS NULL OR postern.is_batch_due(r.id, r.batch, q.due_at)) END
        FROM (SELECT due_at FROM postern.queue WHERE receiver_id = r.id AND due_at <= now() AND coalesce(locked_until <= now(), true)
              ORDER BY due_at LIMIT 1) q)
      AND coalesce((SELECT t.next_send_at <= now() FROM postern.receiver_throttles t WHERE t.receiver_id = r.id), true);
END $$;
