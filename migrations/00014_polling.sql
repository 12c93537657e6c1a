-- Lets a receiver fetch its deliveries. Its url_id refers to the empty URL.

ALTER TABLE postern.receivers ADD transport text NOT NULL DEFAULT 'push', ADD poll_token_hash bytea;
CREATE INDEX receivers_polling ON postern.receivers (updated_at) WHERE transport = 'poll' AND enabled;

-- Apart from receivers, so that a poll locks no receiver.
CREATE TABLE postern.receiver_polls (
    receiver_id    uuid PRIMARY KEY REFERENCES postern.receivers ON DELETE CASCADE,
    last_polled_at timestamptz NOT NULL
) WITH (fillfactor = 50);

-- An attempt that a poll has started. A scheduler takes the row at settle_at, records its outcome, and deletes it.
CREATE TABLE postern.polled_deliveries (
    receiver_id         uuid NOT NULL,
    delivery_id         uuid NOT NULL,
    lease               bigint NOT NULL,
    site_id             bigint NOT NULL,
    fetched_at          timestamptz NOT NULL,
    settle_at           timestamptz NOT NULL,
    acknowledged_at     timestamptz,
    is_expired          boolean NOT NULL DEFAULT false,
    round_attempt_count integer NOT NULL,
    template_version    integer NOT NULL,
    batch_id            uuid,
    event               text NOT NULL,
    headers             text NOT NULL, -- as in delivery_attempts
    PRIMARY KEY (receiver_id, delivery_id, lease)
) WITH (vacuum_truncate = false);
CREATE INDEX polled_deliveries_by_settle_time ON postern.polled_deliveries (settle_at);

-- A JSON list of the fields whose saved values the current poll token may not fetch.
ALTER TABLE postern.receivers ADD withheld_credentials text;
