-- Puts a URL with a token in every column where 0.1.0 stored one, in the form that 0.1.0 wrote.
UPDATE postern.receivers SET url = url || '/Kq7Zr9Xw4Lb8?sig=3Hs6',
    disabled_reason = 'The receiver answered 302 Found. Its redirect to https://login.test/' || contract || '/Kq7Zr9Xw4Lb8 was not followed.';
CREATE TEMPORARY VIEW samples AS
SELECT id AS receiver, site_id AS site, url AS full_url, split_part(url, '?', 1) AS display_url, disabled_reason AS reason,
       'https://login.test/?next=%2F' || contract || '%2FKq7Zr9Xw4Lb8%3Fsig%3D3Hs6' AS redirect,
       format('Cannot POST \/%1$s\/Kq7Zr9Xw4Lb8, /%1$s/Kq7Z', contract) AS body
FROM postern.receivers;

UPDATE postern.queue SET url = full_url, last_error = reason FROM samples WHERE receiver = receiver_id;
UPDATE postern.settled SET url = full_url, location = redirect, excerpt = body FROM samples WHERE receiver = receiver_id AND state = 'delivered';
UPDATE postern.settled SET url = full_url || '&earlier=1', last_error = reason FROM samples WHERE receiver = receiver_id AND state = 'failed';
UPDATE postern.other_attempts SET error = reason, location = redirect, excerpt = body
FROM postern.deliveries d, samples WHERE d.id = delivery_id AND receiver = d.receiver_id;
UPDATE postern.dead_letters SET last_error = reason FROM samples WHERE receiver = receiver_id;
UPDATE postern.health SET last_error = 'The request failed: malformed HTTP response "Kq7Zr9Xw4Lb8"';

INSERT INTO postern.recoveries
SELECT gen_random_uuid(), site, receiver, full_url, 'resend', now(), now(), '', '', receiver, 3, 3, 'done', '', 'admin', now() FROM samples;
INSERT INTO postern.audit_entries (site_id, actor, action, subject, detail)
SELECT site, 'admin', action, receiver, detail FROM samples, LATERAL (VALUES
    ('receiver.created', display_url), ('receiver.deleted', display_url), ('resend.started', '3 to ' || display_url), ('receiver.disabled', reason)
) entries (action, detail);

WITH event AS (
    INSERT INTO postern.events (site_id, id, occurred_at, test, name, job_id, data)
    SELECT site, postern.new_event_id(1800000000000000), now(), false, 'postern.receiver.failing', 'system',
           format('{"receiver_id":"%s","url":"%s","reason":"%s"}', receiver, display_url, reason)
    FROM samples LIMIT 1 RETURNING *)
INSERT INTO postern.queue (site_id, id, event_id, receiver_id, due_at, size, test, event, url)
SELECT site, postern.delivery_id(id, 1), id, receiver, now(), octet_length(data), false, name, full_url FROM event, samples LIMIT 1;
INSERT INTO postern.events (site_id, id, occurred_at, test, name, job_id, data)
VALUES (1, postern.new_event_id(1800000001000000), now(), false, 'created', 'application', '{"url": "https://example.com/kept", "n": 1}');

ANALYZE;
DROP VIEW samples;
