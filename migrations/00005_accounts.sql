-- Who may do what: people, their sign-ins, one-time links and API keys. Tokens are stored as SHA-256 hashes.

-- +goose Up
CREATE DOMAIN postern.role AS text CHECK (VALUE IN ('viewer', 'operator', 'admin'));

CREATE TABLE postern.users (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    email         text NOT NULL UNIQUE,
    password_hash text NOT NULL,
    owner         boolean NOT NULL,
    self_named    boolean NOT NULL, -- made from an invitation, so nobody has checked the address
    created_at    timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX users_one_owner ON postern.users (owner) WHERE owner;

CREATE TABLE postern.members (
    site_id bigint NOT NULL REFERENCES postern.sites ON DELETE CASCADE,
    user_id bigint NOT NULL REFERENCES postern.users ON DELETE CASCADE,
    role    postern.role NOT NULL,
    PRIMARY KEY (site_id, user_id)
);
CREATE INDEX members_by_user ON postern.members (user_id);

-- A sign-in belongs to a user, or, if it came from a portal link, to one site with a role.
CREATE TABLE postern.sign_ins (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    token_hash bytea NOT NULL UNIQUE,
    user_id    bigint REFERENCES postern.users ON DELETE CASCADE,
    site_id    bigint REFERENCES postern.sites ON DELETE CASCADE,
    role       postern.role,
    name       text NOT NULL,
    address    text NOT NULL,
    browser    text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL,
    CHECK ((user_id IS NULL) = (site_id IS NOT NULL AND role IS NOT NULL))
);
CREATE INDEX sign_ins_by_user ON postern.sign_ins (user_id);
CREATE INDEX sign_ins_by_site ON postern.sign_ins (site_id);

-- Using a link deletes it.
CREATE TABLE postern.links (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    token_hash bytea NOT NULL UNIQUE,
    kind       text NOT NULL CHECK (kind IN ('setup', 'invite', 'portal')),
    site_id    bigint REFERENCES postern.sites ON DELETE CASCADE,
    role       postern.role NOT NULL,
    name       text NOT NULL,
    created_by text NOT NULL,
    expires_at timestamptz NOT NULL,
    CHECK ((kind = 'setup') = (site_id IS NULL))
);
CREATE INDEX links_by_site ON postern.links (site_id);

CREATE TABLE postern.api_keys (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    token_hash   bytea NOT NULL UNIQUE,
    site_id      bigint REFERENCES postern.sites ON DELETE CASCADE, -- NULL: all sites
    scope        text NOT NULL CHECK (scope IN ('emit', 'manage')),
    name         text NOT NULL,
    hint         text NOT NULL, -- the key's last characters
    created_by   text NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT now(),
    last_used_at timestamptz
);
CREATE INDEX api_keys_by_site ON postern.api_keys (site_id, id);

-- Password guesses in the current window. An empty account or network stands for all of them.
CREATE TABLE postern.guesses (
    account    bytea NOT NULL, -- hashed, since people type passwords into the email field
    network    text NOT NULL,
    count      integer NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (account, network)
);
