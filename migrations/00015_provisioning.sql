-- Sites' names and limits, receivers' external ids, and the reserved site _operator.

-- folded_name is the name as models.FoldText returns it, since lower() depends on the database's locale.
-- metadata is a JSON object, or empty. A limit of 0 is not set.
ALTER TABLE postern.sites
    ADD name text NOT NULL DEFAULT '',
    ADD folded_name text NOT NULL DEFAULT '',
    ADD metadata text NOT NULL DEFAULT '',
    ADD max_receivers integer NOT NULL DEFAULT 0,
    ADD max_events_per_second integer NOT NULL DEFAULT 0;

ALTER TABLE postern.receivers
    ADD external_id text COLLATE "C" NOT NULL DEFAULT '',
    ADD created_by_apply boolean NOT NULL DEFAULT false;
CREATE UNIQUE INDEX receivers_by_external_id ON postern.receivers (external_id, site_id) WHERE external_id <> '' AND deleted_at IS NULL;

-- No other slug may start with an underscore.
INSERT INTO postern.sites (slug) VALUES ('_operator');

-- Other sites' system events that _operator has yet to get. The key bounds the table by the number of receivers.
CREATE TABLE postern.operator_alerts (
    receiver_id uuid NOT NULL,
    event       text NOT NULL,
    site        text NOT NULL,
    origin      text NOT NULL,
    reason      text NOT NULL,
    delivery_id uuid,
    count       bigint NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (receiver_id, event)
);
CREATE INDEX operator_alerts_by_age ON postern.operator_alerts (created_at);

-- When the alerts were last emitted, by any replica.
CREATE TABLE postern.operator_digest (
    only_row   boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    emitted_at timestamptz NOT NULL
);
