-- Daily counts of each site's events and finished deliveries, without tests and system events.
-- postern:incompatible

-- A statement appends one row, so it shares none with another transaction. aggregate_usage moves the rows to daily_usage.
CREATE TABLE postern.usage_increments (
    recorded_at timestamptz NOT NULL,
    counter     text NOT NULL,    -- a column of daily_usage
    is_sql_emit boolean NOT NULL DEFAULT false, -- from postern.emit, which no process has counted in its metrics
    site_ids    bigint[] NOT NULL -- each element adds 1, since grouping them would slow the hot path
) WITH (vacuum_truncate = false);
CREATE INDEX usage_increments_by_time ON postern.usage_increments (recorded_at);

CREATE TABLE postern.daily_usage (
    site_id   bigint NOT NULL,
    events    bigint NOT NULL,
    delivered bigint NOT NULL,
    failed    bigint NOT NULL,
    date      date NOT NULL, -- in UTC
    PRIMARY KEY (site_id, date)
) WITH (fillfactor = 80);
CREATE INDEX daily_usage_by_date ON postern.daily_usage (date, site_id);

-- The counts start with the stored history. It has no time for a failure, which therefore counts on the day of its event.
INSERT INTO postern.daily_usage (site_id, date, events, delivered, failed)
SELECT site_id,
       coalesce((started_at AT TIME ZONE 'UTC')::date,
                date '1970-01-01' + (('x' || left(replace(id::text, '-', ''), 12))::bit(48)::bigint / 86400000)::integer),
       count(*) FILTER (WHERE state IS NULL), count(*) FILTER (WHERE state = 'delivered'), count(*) FILTER (WHERE state = 'failed')
FROM (SELECT site_id, id, name, test, NULL AS state, NULL::timestamptz AS started_at FROM postern.events
      UNION ALL
      SELECT site_id, id, event, test, state, started_at FROM postern.finished_deliveries) history
WHERE NOT test AND name NOT IN ('postern.receiver.failing', 'postern.receiver.disabled', 'postern.receiver.recovered', 'postern.delivery.failed')
GROUP BY 1, 2;
