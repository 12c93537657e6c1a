-- find_queue_head returns the first delivery of a sequential receiver, or NULLs, and the snapshot that saw it.
--
-- While a long transaction is open, vacuum removes nothing. So this searches from the checkpoint that its callers
-- store four times a second: no delivery that checkpoint_snapshot could see is due before checkpoint_due_at.
CREATE OR REPLACE FUNCTION postern.find_queue_head(
    throttle postern.receiver_throttles, OUT due_at timestamptz, OUT locked_until timestamptz, OUT snapshot pg_snapshot
) LANGUAGE plpgsql AS $$
BEGIN
    -- Past one second, the other receivers' changes would cost more to read than the dead rows.
    SELECT q.due_at, q.locked_until, pg_current_snapshot() INTO due_at, locked_until, snapshot
    FROM postern.queue q
    WHERE q.receiver_id = throttle.receiver_id AND q.due_at >= (
        SELECT CASE WHEN throttle.checkpoint_at < now() - interval '1 second' THEN '-infinity' ELSE least(throttle.checkpoint_due_at, (
            SELECT min(changed.due_at) FROM postern.list_commits_since(throttle.checkpoint_snapshot) c, LATERAL (
                SELECT d.due_at FROM postern.queue d WHERE d.changed_xid BETWEEN c.first_xid AND c.last_xid AND d.receiver_id = throttle.receiver_id
                ORDER BY d.changed_xid OFFSET 0) changed)) END)
    ORDER BY q.due_at LIMIT 1;
END $$;
