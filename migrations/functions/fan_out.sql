-- fan_out returns the deliveries of a new event. PostgreSQL inlines it into each caller's plan.
CREATE OR REPLACE FUNCTION postern.fan_out(site bigint, event_id uuid, event text, data text, only_receiver_id uuid DEFAULT NULL, excluded_receiver_id uuid DEFAULT NULL)
RETURNS TABLE (id uuid, receiver_id uuid, url_id integer, timeout_seconds float8, filter_failed boolean) LANGUAGE sql STABLE AS $$
    SELECT postern.delivery_id(event_id, row_number() OVER ()), r.id, r.url_id, r.timeout_seconds, r.matches IS NULL
    FROM (
        SELECT r.id, r.url_id, r.timeout_seconds,
               CASE WHEN only_receiver_id IS NOT NULL THEN r.id = only_receiver_id
                    WHEN r.id = excluded_receiver_id THEN false
                    -- As a subquery, the filters are evaluated once for all receivers, and only if a subscriber has one.
                    ELSE postern.matches_receiver(r.patterns, r.filter, event,
                                                  ((SELECT postern.evaluate_site_filters(site, event, data)) ->> r.filter)::boolean) END AS matches
        FROM postern.receivers r WHERE r.site_id = site AND r.enabled OFFSET 0) r
    WHERE r.matches IS NOT FALSE
$$;
