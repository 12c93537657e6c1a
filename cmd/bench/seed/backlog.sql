-- Events of the last second or so, each pending for the site's one receiver.
WITH receiver AS (
    SELECT r.* FROM postern.receivers r JOIN postern.sites s ON s.id = r.site_id WHERE s.slug = @site
), stored AS (
    INSERT INTO postern.events (site_id, id, name, data, occurred_at, test)
    SELECT (SELECT site_id FROM receiver),
           postern.new_event_id((SELECT (extract(epoch FROM now()) * 1e6)::bigint) - @count::integer + n),
           (@names::text[])[1], @data, now() - (@count::integer - n) * interval '1 microsecond', false
    FROM generate_series(1, @count::integer) n
    RETURNING id, name, occurred_at
)
INSERT INTO postern.queue (site_id, id, event_id, receiver_id, event, url_id, data_bytes, test, due_at)
SELECT r.site_id, postern.delivery_id(e.id, 1), e.id, r.id, e.name, r.url_id, octet_length(@data::text), false, e.occurred_at
FROM stored e, receiver r;
