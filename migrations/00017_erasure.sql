-- Erasure, the list of events, and the new signature of postern.emit.
-- postern:incompatible

-- Dropping a function drops its privileges, so they are copied to the new one. Its body is in functions/emit.sql.
DO $$
DECLARE
    old_function CONSTANT regprocedure := 'postern.emit(text, text, text, text, timestamptz, text)';
    old_privileges CONSTANT aclitem[] := (SELECT coalesce(proacl, acldefault('f', proowner)) FROM pg_proc WHERE oid = old_function);
    grantee_name text;
    is_grantable boolean;
BEGIN
    BEGIN
        DROP FUNCTION postern.emit;
    EXCEPTION WHEN dependent_objects_still_exist THEN
        -- An application's view, rule or BEGIN ATOMIC function refers to the old function by OID, which a rename keeps.
        ALTER FUNCTION postern.emit RENAME TO emit_text;
        CREATE OR REPLACE FUNCTION postern.emit_text(
            site text, event text, data text, idempotency_key text DEFAULT NULL, occurred_at timestamptz DEFAULT NULL, job_id text DEFAULT NULL
        ) RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN postern.emit(site, event, data, idempotency_key, occurred_at, job_id); END';
    END;
    CREATE FUNCTION postern.emit(
        site text, event text, data anycompatible,
        idempotency_key text DEFAULT NULL, occurred_at timestamptz DEFAULT NULL, job_id text DEFAULT NULL, traceparent text DEFAULT NULL
    ) RETURNS text LANGUAGE plpgsql AS 'BEGIN END';

    -- A new function is open to PUBLIC and to the roles of ALTER DEFAULT PRIVILEGES.
    REVOKE ALL ON FUNCTION postern.emit FROM PUBLIC;
    FOR grantee_name IN
        SELECT grantee::regrole::text FROM pg_proc, aclexplode(proacl) WHERE pg_proc.oid = 'postern.emit'::regproc AND grantee <> proowner
    LOOP
        EXECUTE 'REVOKE ALL ON FUNCTION postern.emit FROM ' || grantee_name;
    END LOOP;
    FOR grantee_name, is_grantable IN
        SELECT CASE p.grantee WHEN 0 THEN 'PUBLIC' ELSE p.grantee::regrole::text END, p.is_grantable FROM aclexplode(old_privileges) p
    LOOP
        EXECUTE 'GRANT EXECUTE ON FUNCTION postern.emit TO ' || grantee_name || CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END;
    END LOOP;
END $$;

-- trace_context is the result of parse_traceparent.
ALTER TABLE postern.events ADD trace_context bytea, ADD erased_at timestamptz;

-- The last column lists the events of one name in order.
DROP INDEX postern.events_by_name;
CREATE INDEX events_by_name ON postern.events (site_id, name, id);

ALTER TABLE postern.finished_deliveries ADD erased boolean NOT NULL DEFAULT false;

-- Statistics contain sample values, which would outlast an erasure. TYPE discards the existing ones and rewrites nothing.
ALTER TABLE postern.events
    ALTER job_id TYPE text, ALTER job_id SET STATISTICS 0, ALTER idempotency_key TYPE text COLLATE "C", ALTER idempotency_key SET STATISTICS 0;
ALTER TABLE postern.idempotency_keys ALTER key TYPE text COLLATE "C", ALTER key SET STATISTICS 0;
ALTER TABLE postern.finished_deliveries ALTER location SET STATISTICS 0;
ALTER TABLE postern.delivery_attempts ALTER location SET STATISTICS 0, ALTER excerpt SET STATISTICS 0, ALTER headers SET STATISTICS 0;

-- An erasure by value. It lists its matches in erasure_matches, empties data_field and data_value, and then erases them.
CREATE TABLE postern.erasures (
    site_id              bigint NOT NULL, -- 0 for all sites
    id                   uuid NOT NULL,   -- from new_event_id: only events with a lower id can match
    state                text NOT NULL,
    data_field           text NOT NULL,
    data_value           text NOT NULL,
    cursor_site_id       bigint NOT NULL, -- the last event that the current state has handled
    cursor_event_id      uuid NOT NULL,
    total                bigint NOT NULL,
    done                 bigint NOT NULL,
    unreadable           bigint NOT NULL,
    unreadable_events    jsonb NOT NULL,
    started_by           text NOT NULL,
    created_at           timestamptz NOT NULL,
    finished_at          timestamptz,
    PRIMARY KEY (site_id, id)
);
ALTER TABLE postern.erasures ALTER data_field SET STATISTICS 0, ALTER data_value SET STATISTICS 0;
CREATE INDEX erasures_by_finish_time ON postern.erasures (finished_at);

CREATE TABLE postern.erasure_matches (
    erasure_id uuid NOT NULL,
    site_id    bigint NOT NULL,
    event_id   uuid NOT NULL,
    PRIMARY KEY (erasure_id, site_id, event_id)
);
