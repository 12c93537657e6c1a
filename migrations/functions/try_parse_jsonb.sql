-- try_parse_jsonb parses data with its keys and strings in Unicode NFC. It returns NULL for data that is past
-- the limits of jsonb, such as the number 1e999999.
CREATE OR REPLACE FUNCTION postern.try_parse_jsonb(data text) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN postern.normalize_json_text(data)::jsonb;
EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
    RETURN NULL;
END $$;
