-- acquire_ordered_permit returns the due_at of an ordered receiver's first delivery if that may be sent
-- now, and otherwise NULL. The caller has locked the throttle row, and passes it in.
--
-- It does not update the throttle row for each delivery. With the checkpoint of find_queue_head it stores
-- max_leased_due_at, an upper bound on the delivery in flight, set 100 deliveries or 250 ms ahead so that it rarely needs an update.
CREATE OR REPLACE FUNCTION postern.acquire_ordered_permit(throttle postern.receiver_throttles) RETURNS timestamptz
LANGUAGE plpgsql AS $$
DECLARE
    head record;
BEGIN
    head := postern.find_queue_head(throttle);
    IF coalesce(greatest(head.due_at, head.locked_until) > now(), true) THEN
        RETURN NULL;
    END IF;

    -- A transaction that commits late can put its delivery ahead of the one in flight.
    PERFORM FROM postern.queue q
    WHERE q.receiver_id = throttle.receiver_id AND q.due_at BETWEEN head.due_at AND throttle.max_leased_due_at
      AND q.lease IS NOT NULL AND q.locked_until > now()
    LIMIT 1;
    IF FOUND THEN
        RETURN NULL;
    END IF;

    IF throttle.checkpoint_at < now() - interval '250 milliseconds' OR coalesce(throttle.max_leased_due_at < head.due_at, true) THEN
        UPDATE postern.receiver_throttles t
        SET checkpoint_at = now(), checkpoint_snapshot = head.snapshot, checkpoint_due_at = head.due_at,
            max_leased_due_at = coalesce(
                (SELECT q.due_at FROM postern.queue q WHERE q.receiver_id = throttle.receiver_id AND q.due_at >= head.due_at
                 ORDER BY q.due_at OFFSET 100 LIMIT 1),
                now() + interval '250 milliseconds')
        WHERE t.receiver_id = throttle.receiver_id;
    END IF;
    RETURN head.due_at;
END $$;
