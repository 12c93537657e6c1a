-- matches_subscription reports whether a receiver's patterns cover an event. A system event must be named exactly.
CREATE OR REPLACE FUNCTION postern.matches_subscription(patterns text[], event text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
SELECT CASE
    WHEN postern.is_system_event(event) THEN event = ANY (patterns)
    ELSE cardinality(patterns) = 0 OR lower(event COLLATE "C") LIKE ANY (patterns)
END
$$;
