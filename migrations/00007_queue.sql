-- Gives tables and columns their standard names, and lets a scheduler find due deliveries by what has
-- changed since its last poll.
-- postern:incompatible

-- postern.emit reads this table first, so this lock waits for every emitting transaction and cannot deadlock with one.
LOCK TABLE postern.sites;

-- Their successors are in the directory functions. Without these, a 0.1.0 replica can neither accept nor send.
DROP FUNCTION postern.accept, postern.claim, postern.record, postern.due_receivers, postern.take_turns, postern.prune,
    postern.reserve_keys, postern.fan_out, postern.subscribes, postern.is_notice, postern.passes, postern.readable, postern.lease_end;
-- A 0.1.0 replica reads this column for /readyz and before it saves a receiver, so both now fail.
ALTER TABLE postern.installation RENAME key_fingerprint TO secret_key_fingerprint;

ALTER TABLE postern.receivers RENAME sealed TO encrypted_credentials;
ALTER TABLE postern.recoveries RENAME reached TO cursor_id;
ALTER TABLE postern.users RENAME self_named TO email_unverified;

ALTER TABLE postern.sign_ins RENAME TO sessions;
ALTER TABLE postern.sessions RENAME address TO ip_address;
ALTER TABLE postern.sessions RENAME browser TO user_agent;
ALTER INDEX postern.sign_ins_pkey RENAME TO sessions_pkey;
ALTER INDEX postern.sign_ins_token_hash_key RENAME TO sessions_token_hash_key;
ALTER INDEX postern.sign_ins_by_user RENAME TO sessions_by_user;
ALTER INDEX postern.sign_ins_by_site RENAME TO sessions_by_site;
ALTER TABLE postern.links RENAME TO one_time_links;
ALTER INDEX postern.links_pkey RENAME TO one_time_links_pkey;
ALTER INDEX postern.links_token_hash_key RENAME TO one_time_links_token_hash_key;
ALTER INDEX postern.links_by_site RENAME TO one_time_links_by_site;
ALTER TABLE postern.guesses RENAME TO login_attempts;
ALTER INDEX postern.guesses_pkey RENAME TO login_attempts_pkey;

ALTER TABLE postern.settled RENAME TO finished_deliveries;
ALTER INDEX postern.settled_pkey RENAME TO finished_deliveries_pkey;
ALTER INDEX postern.settled_by_receiver RENAME TO finished_deliveries_by_receiver;
ALTER INDEX postern.settled_by_event RENAME TO finished_deliveries_by_event;
ALTER TABLE postern.other_attempts RENAME TO delivery_attempts;
ALTER INDEX postern.other_attempts_pkey RENAME TO delivery_attempts_pkey;

ALTER TABLE postern.queue RENAME held_until TO locked_until;
ALTER TABLE postern.queue RENAME spent TO round_attempt_count;
ALTER TABLE postern.queue RENAME losses TO expired_lease_count;
ALTER TABLE postern.queue RENAME size TO data_bytes;

-- Every statement that makes a row claimable sets changed_xid to its transaction, and wake_at too if
-- the row must wait first. A claim changes neither, so it still writes no index entry.
ALTER TABLE postern.queue ADD changed_xid xid8, ADD wake_at timestamptz;
ALTER TABLE postern.queue ALTER changed_xid SET DEFAULT pg_current_xact_id();
UPDATE postern.queue SET wake_at = greatest(due_at, locked_until) WHERE lease IS NULL AND greatest(due_at, locked_until) > now();
CREATE INDEX queue_by_change ON postern.queue (changed_xid, receiver_id) WHERE changed_xid IS NOT NULL;
CREATE INDEX queue_by_wake_time ON postern.queue (wake_at) WHERE wake_at IS NOT NULL;

ALTER TABLE postern.paces RENAME TO receiver_throttles;
ALTER INDEX postern.paces_pkey RENAME TO receiver_throttles_pkey;
ALTER TABLE postern.receiver_throttles RENAME next_turn_at TO next_send_at;
ALTER TABLE postern.receiver_throttles RENAME slowed_rate TO adaptive_rate;
-- The remaining columns are for ordered receivers: see functions/acquire_ordered_permit.sql.
ALTER TABLE postern.receiver_throttles RENAME last_due_at TO max_leased_due_at;
ALTER TABLE postern.receiver_throttles
    ADD checkpoint_at timestamptz NOT NULL DEFAULT '-infinity', ADD checkpoint_snapshot pg_snapshot, ADD checkpoint_due_at timestamptz;

ALTER TABLE postern.health RENAME failures_in_a_row TO consecutive_failures;
ALTER TABLE postern.health RENAME failing_told TO failure_notified;
ALTER TABLE postern.health RENAME failing_told_at TO failure_notified_at;
ALTER TABLE postern.health RENAME dead_untold TO unnotified_dead_letter_count;
ALTER TABLE postern.health RENAME dead_told_at TO dead_letters_notified_at;
ALTER TABLE postern.health RENAME last_dead_id TO last_dead_letter_id;

-- Each periodic statement has an index that holds, or starts with, only the rows that it acts on.
DROP INDEX postern.health_in_trouble;
CREATE INDEX health_failing ON postern.health (failing_since) WHERE failing_since IS NOT NULL;
CREATE INDEX health_unnotified_failure ON postern.health (failure_notified_at)
    WHERE failing_since IS NOT NULL AND consecutive_failures >= 5 AND NOT failure_notified;
CREATE INDEX health_unnotified_recovery ON postern.health (failure_notified_at) WHERE failure_notified AND failing_since IS NULL;
CREATE INDEX health_unnotified_dead_letters ON postern.health (dead_letters_notified_at) WHERE unnotified_dead_letter_count > 0;
CREATE INDEX hourly_attempts_by_hour ON postern.hourly_attempts (hour);
CREATE INDEX recoveries_ended ON postern.recoveries (created_at) WHERE state <> 'running';
CREATE INDEX sites_deleted ON postern.sites (deleted_at) WHERE deleted_at IS NOT NULL;
CREATE INDEX sessions_by_expiry ON postern.sessions (expires_at);
CREATE INDEX one_time_links_by_expiry ON postern.one_time_links (expires_at);
CREATE INDEX login_attempts_by_expiry ON postern.login_attempts (expires_at);

-- An error's code identifies it in any language. Errors that 0.1.0 stored have none.
ALTER TABLE postern.queue ADD last_error_code text;
ALTER TABLE postern.finished_deliveries ADD last_error_code text;
ALTER TABLE postern.dead_letters ADD last_error_code text;
ALTER TABLE postern.delivery_attempts ADD error_code text;
