-- The aggregates behind the Overview page. Site 0 stands for all sites, and the nil UUID for all of a site's receivers.

-- Usage aggregation, the health flush and the backlog sampler append here, so they share no row.
-- aggregate_traffic moves the rows to the two tables below.
CREATE TABLE postern.traffic_increments (
    site_id         bigint NOT NULL,
    recorded_at     timestamptz NOT NULL DEFAULT now(),
    receiver_id     uuid,
    events          bigint NOT NULL DEFAULT 0,
    delivered       bigint NOT NULL DEFAULT 0,
    failed          bigint NOT NULL DEFAULT 0,
    attempts        bigint NOT NULL DEFAULT 0,
    failed_attempts bigint NOT NULL DEFAULT 0,
    duration_us     bigint NOT NULL DEFAULT 0,
    backlog         bigint,
    latency         jsonb -- a models.LatencyHistogram
) WITH (vacuum_truncate = false);
CREATE INDEX traffic_increments_by_time ON postern.traffic_increments (recorded_at);

-- The last 60 minutes, 24 hours and 30 days. A bucket without traffic has no row.
CREATE TABLE postern.traffic_buckets (
    site_id         bigint NOT NULL,
    receiver_id     uuid NOT NULL,
    start           timestamptz NOT NULL,
    expires_at      timestamptz NOT NULL,
    events          bigint NOT NULL DEFAULT 0,
    delivered       bigint NOT NULL DEFAULT 0,
    failed          bigint NOT NULL DEFAULT 0,
    attempts        bigint NOT NULL DEFAULT 0,
    failed_attempts bigint NOT NULL DEFAULT 0,
    duration_us     bigint NOT NULL DEFAULT 0,
    backlog         bigint, -- the largest sample
    bucket_seconds  integer NOT NULL,
    is_receiver     boolean NOT NULL GENERATED ALWAYS AS (receiver_id <> '00000000-0000-0000-0000-000000000000') STORED,
    latency         jsonb, -- NULL for a receiver
    PRIMARY KEY (site_id, receiver_id, bucket_seconds, start)
) WITH (fillfactor = 80);
CREATE INDEX traffic_buckets_by_expiry ON postern.traffic_buckets (expires_at, is_receiver);

-- The sum of each site's and receiver's stored buckets of one size, so that a ranking reads only its first rows.
CREATE TABLE postern.traffic_totals (
    site_id         bigint NOT NULL,
    receiver_id     uuid NOT NULL,
    events          bigint NOT NULL DEFAULT 0,
    attempts        bigint NOT NULL DEFAULT 0,
    failed_attempts bigint NOT NULL DEFAULT 0,
    duration_us     bigint NOT NULL DEFAULT 0,
    volume          bigint NOT NULL GENERATED ALWAYS AS (events + attempts) STORED,
    mean_us         bigint NOT NULL GENERATED ALWAYS AS (duration_us / greatest(attempts, 1)) STORED,
    bucket_seconds  integer NOT NULL,
    is_receiver     boolean NOT NULL GENERATED ALWAYS AS (receiver_id <> '00000000-0000-0000-0000-000000000000') STORED,
    PRIMARY KEY (site_id, receiver_id, bucket_seconds)
);
CREATE INDEX traffic_totals_by_volume ON postern.traffic_totals (bucket_seconds, is_receiver, volume);
CREATE INDEX traffic_totals_by_latency ON postern.traffic_totals (bucket_seconds, is_receiver, mean_us);

CREATE TABLE postern.replicas (
    id         uuid PRIMARY KEY,
    started_at timestamptz NOT NULL DEFAULT now(),
    seen_at    timestamptz NOT NULL DEFAULT now(),
    hostname   text NOT NULL,
    role       text NOT NULL,
    version    text NOT NULL
);

-- The 30 days start with the stored usage.
WITH buckets AS (
    INSERT INTO postern.traffic_buckets (site_id, receiver_id, bucket_seconds, start, expires_at, events, delivered, failed)
    SELECT coalesce(site_id, 0), '00000000-0000-0000-0000-000000000000', 86400, date::timestamp AT TIME ZONE 'UTC',
           (date + 30)::timestamp AT TIME ZONE 'UTC', sum(events), sum(delivered), sum(failed)
    FROM postern.daily_usage WHERE date > (now() AT TIME ZONE 'UTC')::date - 30
    GROUP BY date, ROLLUP (site_id)
    RETURNING site_id, receiver_id, bucket_seconds, events)
INSERT INTO postern.traffic_totals (site_id, receiver_id, bucket_seconds, events)
SELECT site_id, receiver_id, bucket_seconds, sum(events) FROM buckets WHERE site_id <> 0 AND events > 0 GROUP BY 1, 2, 3;
