-- poll_due_receivers returns the receivers of the deliveries that have become claimable since the previous
-- poll, and the snapshot and time to pass to the next one. It reads only those rows, so its cost depends
-- neither on how many receivers wait for a retry nor on the dead rows that a long transaction retains.
--
-- A row is found by its transaction if it is claimable when that commits, and otherwise by its wake_at.
-- An expired lease changes no row, and is left to list_due_receivers.
CREATE OR REPLACE FUNCTION postern.poll_due_receivers(
    INOUT snapshot text, INOUT polled_at timestamptz,
    OUT receiver_ids uuid[], OUT min_due_ats timestamptz[], OUT min_schema_version integer
) LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    previous_snapshot pg_snapshot := snapshot;
BEGIN
    SELECT array_agg(receiver_id), array_agg(min_due_at) INTO receiver_ids, min_due_ats FROM (
        SELECT receiver_id, min(due_at) AS min_due_at FROM (
            SELECT q.receiver_id, q.due_at FROM postern.list_commits_since(previous_snapshot) c, LATERAL (
                SELECT receiver_id, due_at, lease, wake_at FROM postern.queue
                WHERE changed_xid BETWEEN c.first_xid AND c.last_xid OFFSET 0) q
            WHERE q.lease IS NULL AND coalesce(q.wake_at <= now(), true)
            UNION ALL
            SELECT receiver_id, due_at FROM postern.queue WHERE wake_at > polled_at AND wake_at <= now() AND lease IS NULL) claimable
        GROUP BY receiver_id) receivers;
    snapshot := pg_current_snapshot();
    polled_at := now();
    min_schema_version := postern.min_schema_version();
END $$;
