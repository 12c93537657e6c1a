-- Several owners, the read-only role observer, and OpenID Connect identities.

DROP INDEX postern.users_one_owner;

CREATE DOMAIN postern.installation_role AS text CHECK (VALUE IN ('', 'observer', 'owner'));

-- owner and observer are assigned by a person. group_role is replaced at each sign-in.
-- password_hash is empty for an account that an identity created.
ALTER TABLE postern.users
    ADD observer boolean NOT NULL DEFAULT false,
    ADD group_role postern.installation_role NOT NULL DEFAULT '';
ALTER TABLE postern.members ADD from_group boolean NOT NULL DEFAULT false;

CREATE TABLE postern.identities (
    issuer     text NOT NULL,
    subject    text NOT NULL,
    user_id    bigint NOT NULL REFERENCES postern.users ON DELETE CASCADE,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (issuer, subject),
    UNIQUE (user_id, issuer)
);

-- An invitation has either a site or an installation role. A sign-in link has neither: its name is the account's address.
ALTER TABLE postern.one_time_links
    ADD installation_role postern.installation_role NOT NULL DEFAULT '',
    DROP CONSTRAINT links_kind_check,
    DROP CONSTRAINT links_check,
    ADD CONSTRAINT one_time_links_kind_check CHECK (kind IN ('setup', 'invite', 'portal', 'sign-in')),
    ADD CONSTRAINT one_time_links_site_check CHECK ((kind IN ('setup', 'sign-in') OR installation_role <> '') = (site_id IS NULL));

-- Who created the portal link of a guest's session, unless an API key did.
ALTER TABLE postern.sessions ADD created_by text;
CREATE INDEX sessions_by_creator ON postern.sessions (created_by) WHERE created_by IS NOT NULL;

-- Marks a manage key that has the scope emit, because its creator's role from a group has ended.
ALTER TABLE postern.api_keys ADD scope_reduced boolean NOT NULL DEFAULT false;
