-- delivery_id replaces the last 16 bits of event_id by number. Number 0 gives the event's own id.
CREATE OR REPLACE FUNCTION postern.delivery_id(event_id uuid, number bigint) RETURNS uuid LANGUAGE sql IMMUTABLE
RETURN encode(substring(uuid_send(event_id) FOR 14) || substring(int8send(number) FROM 7), 'hex')::uuid;
