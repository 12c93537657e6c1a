-- get_queue_ms returns how long a delivery had been due when an attempt began, age seconds ago. An ordered
-- receiver's retry keeps its due_at, so it falls due at wake_at.
CREATE OR REPLACE FUNCTION postern.get_queue_ms(due_at timestamptz, wake_at timestamptz, round_attempt_count integer, age float8)
RETURNS real LANGUAGE sql STABLE
RETURN 1000 * greatest(date_part('epoch', now() - CASE WHEN round_attempt_count > 0 THEN greatest(due_at, wake_at) ELSE due_at END) - age, 0);
