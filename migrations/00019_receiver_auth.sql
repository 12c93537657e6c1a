-- What may be shown of a receiver's authentication. The credentials themselves are in encrypted_credentials.
ALTER TABLE postern.receivers
    ADD COLUMN auth jsonb,
    ADD COLUMN client_certificate text NOT NULL DEFAULT '',
    ADD COLUMN client_certificate_subject text NOT NULL DEFAULT '',
    ADD COLUMN client_certificate_expires_at timestamptz;

-- The last change that a form can conflict with. 0 means that there has been none since the receiver was added or upgraded.
ALTER TABLE postern.receivers
    ADD COLUMN settings_version integer NOT NULL DEFAULT 0,
    ADD COLUMN settings_updated_by text NOT NULL DEFAULT '',
    ADD COLUMN settings_updated_at timestamptz;
