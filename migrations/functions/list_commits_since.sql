-- list_commits_since returns ranges of transaction ids that cover every commit which is visible now and
-- was not in the given snapshot. Unlike a range of times, they include a transaction that commits late.
CREATE OR REPLACE FUNCTION postern.list_commits_since(snapshot pg_snapshot) RETURNS TABLE (first_xid xid8, last_xid xid8)
LANGUAGE sql STABLE AS $$
    SELECT pg_snapshot_xmax(snapshot), pg_snapshot_xmax(pg_current_snapshot())
    UNION ALL
    SELECT xid, xid FROM pg_snapshot_xip(snapshot) xid WHERE pg_visible_in_snapshot(xid, pg_current_snapshot())
$$;
