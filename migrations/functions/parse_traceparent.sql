-- parse_traceparent returns the trace id (16 bytes), parent id (8) and flags (1) of a W3C traceparent, or NULL if it is
-- invalid. Only a version after 00 may have further fields.
CREATE OR REPLACE FUNCTION postern.parse_traceparent(traceparent text) RETURNS bytea LANGUAGE sql IMMUTABLE
RETURN CASE WHEN traceparent COLLATE "C" ~ '^(?!ff|00.{54})[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(?:-|$)'
            THEN decode(replace(substr(traceparent, 4, 52), '-', ''), 'hex') END;
