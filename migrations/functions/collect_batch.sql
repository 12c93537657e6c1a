-- collect_batch chooses the deliveries of a receiver's next request, from first_due_at on. If the request is
-- not due yet, it returns none, and the seconds until it is.
--
-- A test delivery, and one that must fail without an attempt, is returned alone and at once, with is_single.
CREATE OR REPLACE FUNCTION postern.collect_batch(
    receiver uuid, current_url_id integer, settings jsonb, first_due_at timestamptz,
    OUT delivery_ids uuid[], OUT is_single boolean, OUT wait_seconds float8
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    max_events CONSTANT integer := settings -> 'max_events';
    max_data_bytes CONSTANT integer := 1024 * 1024;
    total_bytes integer := 0;
    last_due_at timestamptz;
    candidate record;
BEGIN
    delivery_ids := '{}';
    is_single := false;
    FOR candidate IN
        SELECT id, due_at, data_bytes, test OR filter_failed OR url_id <> current_url_id AS must_be_single FROM postern.queue
        WHERE receiver_id = receiver AND due_at BETWEEN first_due_at AND now() AND coalesce(locked_until <= now(), true)
        ORDER BY due_at LIMIT max_events
    LOOP
        IF candidate.must_be_single THEN
            delivery_ids := ARRAY[candidate.id];
            is_single := true;
            RETURN;
        END IF;
        total_bytes := total_bytes + candidate.data_bytes;
        EXIT WHEN total_bytes > max_data_bytes AND delivery_ids <> '{}';
        delivery_ids := delivery_ids || candidate.id;
        last_due_at := candidate.due_at;
    END LOOP;

    IF cardinality(delivery_ids) < max_events AND total_bytes < max_data_bytes THEN
        wait_seconds := least(extract(epoch FROM first_due_at - now()) + (settings -> 'max_wait_seconds')::float8,
                              extract(epoch FROM last_due_at - now()) + (settings -> 'quiet_seconds')::float8);
        IF wait_seconds > 0 THEN
            delivery_ids := '{}';
        END IF;
    END IF;
END $$;
