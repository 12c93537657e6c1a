-- What happens to events. These tables have no foreign keys, which would lock a site's or a
-- receiver's row on every insert.

-- +goose Up
CREATE TABLE postern.events (
    site_id         bigint NOT NULL,
    id              uuid NOT NULL,
    occurred_at     timestamptz NOT NULL,
    backfills       integer NOT NULL DEFAULT 0,
    test            boolean NOT NULL,
    name            text COLLATE "C" NOT NULL,
    job_id          text,
    idempotency_key text COLLATE "C",
    data            text NOT NULL,
    PRIMARY KEY (site_id, id)
);
CREATE INDEX events_by_name ON postern.events (site_id, name);
-- No plan depends on the long texts here or in settled, and sorting them is most of an ANALYZE.
ALTER TABLE postern.events ALTER data SET STATISTICS 0;

-- The default compression, pglz, is slower than writing the bytes.
-- +goose StatementBegin
DO $$ BEGIN
    ALTER TABLE postern.events ALTER data SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    ALTER TABLE postern.events ALTER data SET STORAGE EXTERNAL;
END $$;
-- +goose StatementEnd

CREATE TABLE postern.idempotency_keys (
    site_id     bigint NOT NULL,
    key         text COLLATE "C" NOT NULL,
    fingerprint bytea NOT NULL,
    event_ids   uuid[] NOT NULL,
    PRIMARY KEY (site_id, key)
);

-- Pending deliveries. One may be claimed once both due_at and held_until have passed. A claim
-- changes no indexed column and pages are left half empty, so it writes no index entry.
CREATE TABLE postern.queue (
    site_id     bigint NOT NULL,
    id          uuid NOT NULL,
    event_id    uuid NOT NULL,
    receiver_id uuid NOT NULL,
    due_at      timestamptz NOT NULL, -- also its place in the receiver's line
    held_until  timestamptz,          -- the end of a lease, or of an ordered receiver's wait
    lease       bigint,
    size        integer NOT NULL,     -- of the event's data
    attempts    integer NOT NULL DEFAULT 0,
    spent       integer NOT NULL DEFAULT 0, -- attempts in this round
    losses      integer NOT NULL DEFAULT 0, -- leases that lapsed in this round
    last_status integer,
    test        boolean NOT NULL,
    resent      boolean NOT NULL DEFAULT false, -- a new round has started since the lease was taken
    event       text COLLATE "C" NOT NULL,
    url         text NOT NULL,
    last_error  text,
    PRIMARY KEY (site_id, id)
) WITH (fillfactor = 50, vacuum_truncate = false);
CREATE INDEX queue_by_receiver ON postern.queue (receiver_id, due_at);

-- Deliveries that have ended. A resend moves one back to the queue.
CREATE TABLE postern.settled (
    site_id     bigint NOT NULL,
    id          uuid NOT NULL,
    event_id    uuid NOT NULL,
    receiver_id uuid NOT NULL,
    attempts    integer NOT NULL,
    last_status integer,
    test        boolean NOT NULL,
    state       text NOT NULL,
    event       text COLLATE "C" NOT NULL,
    url         text NOT NULL,
    cause       text,
    last_error  text,
    -- The attempt that delivered it. For most it is the only one, and this saves it a row of its own.
    started_at  timestamptz,
    duration_ms float8,
    location    text,
    excerpt     text,
    headers     text,
    PRIMARY KEY (site_id, id)
);
CREATE INDEX settled_by_receiver ON postern.settled (receiver_id, id);
CREATE INDEX settled_by_event ON postern.settled (site_id, lower(event), id, receiver_id);
CREATE INDEX failed_by_site ON postern.settled (site_id, id) WHERE state = 'failed';
CREATE INDEX failed_by_receiver ON postern.settled (receiver_id, id) WHERE state = 'failed';
ALTER TABLE postern.settled ALTER excerpt SET STATISTICS 0, ALTER headers SET STATISTICS 0;

CREATE VIEW postern.deliveries AS
    SELECT site_id, id, event_id, receiver_id, event, url, test, 'pending' AS state, attempts, last_status, last_error,
           NULL AS cause,
           CASE WHEN lease IS NULL THEN greatest(due_at, held_until) ELSE due_at END AS next_attempt_at,
           lease IS NOT NULL AND held_until > now() AS sending
    FROM postern.queue
    UNION ALL
    SELECT site_id, id, event_id, receiver_id, event, url, test, state, attempts, last_status, last_error,
           cause, NULL, false
    FROM postern.settled;

CREATE TABLE postern.other_attempts (
    site_id     bigint NOT NULL,
    delivery_id uuid NOT NULL,
    started_at  timestamptz NOT NULL,
    duration_ms float8 NOT NULL,
    number      integer NOT NULL,
    status      integer,
    error       text,
    location    text NOT NULL,
    excerpt     text NOT NULL,
    headers     text NOT NULL, -- "Name: value" lines
    PRIMARY KEY (delivery_id, number)
);

CREATE VIEW postern.attempts AS
    TABLE postern.other_attempts
    UNION ALL
    SELECT site_id, id, started_at, duration_ms, attempts, last_status, last_error, location, excerpt, headers
    FROM postern.settled WHERE started_at IS NOT NULL;

CREATE TABLE postern.dead_letters (
    site_id     bigint NOT NULL,
    delivery_id uuid NOT NULL,
    event_id    uuid NOT NULL,
    receiver_id uuid NOT NULL,
    failed_at   timestamptz NOT NULL,
    attempts    integer NOT NULL,
    last_status integer,
    replayed    boolean NOT NULL DEFAULT false,
    event       text COLLATE "C" NOT NULL,
    cause       text NOT NULL,
    last_error  text NOT NULL,
    PRIMARY KEY (site_id, delivery_id)
);
CREATE INDEX dead_letters_by_time ON postern.dead_letters (site_id, failed_at, delivery_id);
CREATE INDEX dead_letters_by_receiver ON postern.dead_letters (receiver_id, failed_at, delivery_id);
CREATE INDEX dead_letters_by_event ON postern.dead_letters (site_id, lower(event), failed_at, delivery_id);
CREATE INDEX dead_letters_by_cause ON postern.dead_letters (site_id, cause, failed_at, delivery_id);
CREATE INDEX dead_letters_open ON postern.dead_letters (site_id, receiver_id, delivery_id) WHERE NOT replayed;

-- A row for each receiver that is ordered, rate-limited or slowed. Replicas take turns by locking it.
CREATE TABLE postern.paces (
    receiver_id  uuid PRIMARY KEY,
    slowed_rate  float8,      -- set by a 429 or Retry-After
    next_turn_at timestamptz NOT NULL DEFAULT '-infinity',
    last_due_at  timestamptz  -- of the delivery that had the last ordered turn
) WITH (fillfactor = 50);

CREATE TABLE postern.health (
    receiver_id       uuid PRIMARY KEY,
    site_id           bigint NOT NULL,
    last_success_at   timestamptz,
    last_failure_at   timestamptz,
    last_error        text NOT NULL,
    failing_since     timestamptz,
    failures_in_a_row bigint NOT NULL, -- not counting notices, which must not cause notices
    failing_told      boolean NOT NULL DEFAULT false,
    failing_told_at   timestamptz NOT NULL DEFAULT '-infinity',
    dead_untold       bigint NOT NULL, -- failed deliveries that no notice has counted yet
    last_dead_id      uuid,
    dead_told_at      timestamptz NOT NULL DEFAULT '-infinity'
) WITH (fillfactor = 50);
CREATE INDEX health_in_trouble ON postern.health (site_id) WHERE failing_since IS NOT NULL OR failing_told OR dead_untold > 0;

CREATE TABLE postern.hourly_attempts (
    site_id     bigint NOT NULL,
    hour        timestamptz NOT NULL,
    receiver_id uuid NOT NULL,
    succeeded   bigint NOT NULL,
    failed      bigint NOT NULL,
    duration_ms float8 NOT NULL, -- of all of them together
    PRIMARY KEY (receiver_id, hour)
) WITH (fillfactor = 70);

-- A bulk resend, retry, replay or backfill, fed into the queue a little at a time.
CREATE TABLE postern.recoveries (
    id          uuid PRIMARY KEY,
    site_id     bigint NOT NULL,
    receiver_id uuid NOT NULL,
    url         text NOT NULL,
    kind        text NOT NULL,
    since       timestamptz NOT NULL,
    until       timestamptz NOT NULL,
    event       text NOT NULL,
    cause       text NOT NULL,
    reached     uuid NOT NULL, -- the last id that it has dealt with
    total       bigint NOT NULL,
    done        bigint NOT NULL,
    state       text NOT NULL,
    reason      text NOT NULL,
    started_by  text NOT NULL,
    created_at  timestamptz NOT NULL
);
CREATE INDEX recoveries_by_site ON postern.recoveries (site_id, created_at);
CREATE INDEX recoveries_running ON postern.recoveries (receiver_id) WHERE state = 'running';
