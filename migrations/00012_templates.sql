-- The settings of custom and chat receivers. template_secrets has the names, with their values masked.
ALTER TABLE postern.receivers
    ADD COLUMN template         text NOT NULL DEFAULT '',
    ADD COLUMN method           text NOT NULL DEFAULT '',
    ADD COLUMN content_type     text NOT NULL DEFAULT '',
    ADD COLUMN success_statuses jsonb,
    ADD COLUMN template_secrets jsonb,
    ADD COLUMN recipient        text NOT NULL DEFAULT '',
    ADD COLUMN template_version integer NOT NULL DEFAULT 0;

-- Every version of those settings that shape a request. No body is stored, so the history renders
-- an attempt's body again from the version that the attempt names.
CREATE TABLE postern.receiver_templates (
    receiver_id      uuid NOT NULL REFERENCES postern.receivers ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    version          integer NOT NULL,
    template         text NOT NULL,
    method           text NOT NULL,
    content_type     text NOT NULL,
    template_secrets jsonb,
    recipient        text NOT NULL,
    PRIMARY KEY (receiver_id, version)
);

-- NULL under the contracts that have no template.
ALTER TABLE postern.delivery_attempts ADD COLUMN template_version integer;
ALTER TABLE postern.finished_deliveries ADD COLUMN template_version integer;
