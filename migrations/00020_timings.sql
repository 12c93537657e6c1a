-- Records where an attempt spent its time, and the headers of its response. All three are NULL for older attempts.
-- timings and response_headers are encoded as in models/attempt_timings.go and models/response_headers.go.

ALTER TABLE postern.finished_deliveries ADD queue_ms real, ADD timings bytea, ADD response_headers bytea;
ALTER TABLE postern.finished_deliveries ALTER timings SET STATISTICS 0, ALTER response_headers SET STATISTICS 0;

ALTER TABLE postern.delivery_attempts ADD queue_ms real, ADD timings bytea, ADD response_headers bytea;
ALTER TABLE postern.delivery_attempts ALTER timings SET STATISTICS 0, ALTER response_headers SET STATISTICS 0;
