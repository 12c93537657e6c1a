-- What admins edit: sites and their receivers.

-- +goose Up
CREATE TABLE postern.installation (
    only_row        boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    key_fingerprint bytea NOT NULL
);

-- A deleted site keeps its row for a day, and until pruning has removed its history.
CREATE TABLE postern.sites (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    slug       text COLLATE "C" NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    deleted_at timestamptz
);
CREATE UNIQUE INDEX sites_by_slug ON postern.sites (slug) WHERE deleted_at IS NULL;
INSERT INTO postern.sites (slug) VALUES ('main');

-- A subscription such as "content.*" is matched as a LIKE pattern, in lower case.
CREATE FUNCTION postern.like_patterns(events jsonb) RETURNS text[] LANGUAGE sql IMMUTABLE
RETURN ARRAY(SELECT replace(replace(lower(e COLLATE "C"), '_', '\_'), '*', '%') FROM jsonb_array_elements_text(events) e);

-- In the number columns that are optional, 0 means "not set".
CREATE TABLE postern.receivers (
    id                 uuid PRIMARY KEY,
    site_id            bigint NOT NULL REFERENCES postern.sites ON DELETE CASCADE,
    version            integer NOT NULL,
    url                text NOT NULL,
    contract           text NOT NULL,
    description        text NOT NULL,
    events             jsonb NOT NULL,
    patterns           text[] NOT NULL GENERATED ALWAYS AS (postern.like_patterns(events)) STORED,
    filter             text NOT NULL,
    enabled            boolean NOT NULL,
    disabled_reason    text NOT NULL,
    paused             boolean NOT NULL,
    ordered            boolean NOT NULL,
    rate_per_second    float8 NOT NULL,
    disable_after_days integer NOT NULL,
    timeout_seconds    float8 NOT NULL,
    max_in_flight      integer NOT NULL,
    retry_preset       text NOT NULL,
    retry_attempts     integer NOT NULL,
    retry_base_seconds float8 NOT NULL,
    retry_cap_seconds  float8 NOT NULL,
    sealed             bytea,           -- the secrets and extra headers, encrypted
    headers            jsonb NOT NULL,  -- with their values masked
    secret_staged      boolean NOT NULL,
    overlap_until      timestamptz,
    updated_by         text NOT NULL,
    created_at         timestamptz NOT NULL,
    updated_at         timestamptz NOT NULL,
    deleted_at         timestamptz,
    CHECK (deleted_at IS NULL OR NOT enabled)
);
CREATE INDEX receivers_by_site ON postern.receivers (site_id);

CREATE TABLE postern.event_types (
    site_id     bigint NOT NULL REFERENCES postern.sites ON DELETE CASCADE,
    name        text COLLATE "C" NOT NULL,
    description text NOT NULL,
    example     text NOT NULL,
    PRIMARY KEY (site_id, name)
);

CREATE TABLE postern.audit_entries (
    id         bigint GENERATED ALWAYS AS IDENTITY,
    site_id    bigint NOT NULL REFERENCES postern.sites ON DELETE CASCADE,
    actor      text NOT NULL,
    action     text NOT NULL,
    subject    text NOT NULL,
    detail     text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (site_id, id)
);
