-- matches_filter reports whether a condition is true of document. It returns NULL if that cannot be evaluated,
-- as for a filter that compile_filter refused or data that try_parse_jsonb refused.
CREATE OR REPLACE FUNCTION postern.matches_filter(filter jsonpath, document jsonb) RETURNS boolean LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
    RETURN jsonb_path_match(document, filter, silent => true) IS TRUE;
EXCEPTION WHEN data_exception OR program_limit_exceeded OR feature_not_supported THEN
    RETURN NULL; -- "silent" does not suppress every error, for example an overflow in ceiling()
END $$;
