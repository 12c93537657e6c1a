-- accepted_at extracts the time that new_event_id stored in an event's or a delivery's id.
CREATE OR REPLACE FUNCTION postern.accepted_at(id uuid) RETURNS timestamptz LANGUAGE sql STABLE
RETURN (SELECT to_timestamp(0) + ((stamp >> 16) * 1000 + (stamp & 4095) / 4) * interval '1 microsecond'
        FROM (SELECT ('x' || left(replace(id::text, '-', ''), 16))::bit(64)::bigint) first_half (stamp));
