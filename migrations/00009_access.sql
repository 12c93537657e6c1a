-- Case-sensitive slugs, the API key behind a portal link, and records of idempotent requests.

-- Slugs are matched exactly, but no two may differ only in case. 0.1.0 stored them in lower case.
CREATE UNIQUE INDEX sites_by_lower_slug ON postern.sites (lower(slug)) WHERE deleted_at IS NULL;

-- Revoking a key deletes the portal links that it created, and the sessions that those started.
-- 0.1.0 did not record the key, so its rows have NULL.
ALTER TABLE postern.one_time_links ADD api_key_id bigint REFERENCES postern.api_keys ON DELETE CASCADE;
ALTER TABLE postern.sessions ADD api_key_id bigint REFERENCES postern.api_keys ON DELETE CASCADE;
CREATE INDEX one_time_links_by_api_key ON postern.one_time_links (api_key_id);
CREATE INDEX sessions_by_api_key ON postern.sessions (api_key_id);

-- A guest's invitation would outlast the guest's session.
DELETE FROM postern.one_time_links WHERE kind = 'invite' AND created_by LIKE '% (portal)';

-- The results of API calls and forms that created something, by a hash of caller, site and idempotency key.
CREATE TABLE postern.idempotent_requests (
    key_hash         bytea PRIMARY KEY,
    encrypted_result bytea NOT NULL,
    expires_at       timestamptz NOT NULL
);
CREATE INDEX idempotent_requests_by_expiry ON postern.idempotent_requests (expires_at);

-- The secret or token of a result, which expires much sooner.
CREATE TABLE postern.idempotent_secrets (
    key_hash         bytea PRIMARY KEY,
    encrypted_secret bytea NOT NULL,
    expires_at       timestamptz NOT NULL
);
CREATE INDEX idempotent_secrets_by_expiry ON postern.idempotent_secrets (expires_at);

-- Tenants read failure reasons, and those of 0.1.0 named the flag --allow-destination.
CREATE FUNCTION postern.remove_flag(reason text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN regexp_replace(reason, '( To allow it,|, or| and, if that is refused too,) start Postern with --allow-destination [A-Za-z0-9_=:./-]+', '', 'g');

UPDATE postern.queue SET last_error = postern.remove_flag(last_error) WHERE last_error LIKE '%--allow-destination%';
UPDATE postern.finished_deliveries SET last_error = postern.remove_flag(last_error) WHERE last_error LIKE '%--allow-destination%';
UPDATE postern.delivery_attempts SET error = postern.remove_flag(error) WHERE error LIKE '%--allow-destination%';
UPDATE postern.dead_letters SET last_error = postern.remove_flag(last_error) WHERE last_error LIKE '%--allow-destination%';
UPDATE postern.health SET last_error = postern.remove_flag(last_error) WHERE last_error LIKE '%--allow-destination%';
UPDATE postern.receivers SET disabled_reason = postern.remove_flag(disabled_reason) WHERE disabled_reason LIKE '%--allow-destination%';
UPDATE postern.audit_entries SET detail = postern.remove_flag(detail) WHERE action = 'receiver.disabled' AND detail LIKE '%--allow-destination%';
UPDATE postern.events SET data = postern.remove_flag(data)
WHERE name IN ('postern.receiver.failing', 'postern.receiver.disabled') AND data LIKE '%--allow-destination%';

DROP FUNCTION postern.remove_flag;
