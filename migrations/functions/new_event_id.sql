-- An event's id is a UUIDv7 whose last 16 bits are zero. Its deliveries count up in those bits, so
-- one index finds deliveries by id, by event and by time.
CREATE OR REPLACE FUNCTION postern.new_event_id(micros bigint) RETURNS uuid LANGUAGE sql VOLATILE
RETURN encode(int8send(((micros / 1000) << 16) | x'7000'::bigint | ((micros % 1000) << 2))
              || substring(uuid_send(gen_random_uuid()) FROM 9 FOR 6) || '\x0000'::bytea, 'hex')::uuid;
