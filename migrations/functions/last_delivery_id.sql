-- last_delivery_id is the upper bound of the ids of an event's deliveries.
CREATE OR REPLACE FUNCTION postern.last_delivery_id(event_id uuid) RETURNS uuid LANGUAGE sql IMMUTABLE AS $$
    SELECT postern.delivery_id(event_id, 65535)
$$;
