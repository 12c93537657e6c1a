-- get_lease_expiry allows ten seconds beyond the receiver's timeout for recording the outcome.
CREATE OR REPLACE FUNCTION postern.get_lease_expiry(timeout_seconds float8) RETURNS timestamptz LANGUAGE sql VOLATILE
RETURN clock_timestamp() + make_interval(secs => timeout_seconds + 10);
