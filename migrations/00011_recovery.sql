-- Versions event types and secrets, gives audit entries old and new values, and adds the options of a recovery.
-- postern:incompatible

-- A reset sets description and example to NULL and keeps the row, so that a version number is never reused.
ALTER TABLE postern.event_types
    ALTER description DROP NOT NULL, ALTER example DROP NOT NULL,
    ADD version integer NOT NULL DEFAULT 1, ADD updated_by text NOT NULL DEFAULT '';

ALTER TABLE postern.audit_entries ADD subject_name text NOT NULL DEFAULT '', ADD changes jsonb NOT NULL DEFAULT '[]';

ALTER TABLE postern.recoveries
    ADD include_delivered boolean NOT NULL DEFAULT false, ADD include_cancelled boolean NOT NULL DEFAULT false,
    ADD retry_at timestamptz; -- set by a step that fails
-- A running recovery was counted with its cancelled deliveries.
UPDATE postern.recoveries SET include_cancelled = true WHERE state = 'running';

-- The last column lets ORDER BY select this index, and not the one of all the receiver's deliveries.
DROP INDEX postern.failed_by_receiver;
CREATE INDEX failed_by_receiver ON postern.finished_deliveries (receiver_id, id, site_id) WHERE state = 'failed';

ALTER TABLE postern.receivers
    ADD secret_version integer NOT NULL DEFAULT 1, ADD secret_staged_by jsonb, ADD staged_secret_accepted_at timestamptz;
