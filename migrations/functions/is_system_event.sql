-- is_system_event reports whether only Postern may emit an event of that name.
CREATE OR REPLACE FUNCTION postern.is_system_event(event text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN event IN ('postern.receiver.failing', 'postern.receiver.disabled', 'postern.receiver.recovered', 'postern.delivery.failed');
