-- Stores each filter compiled, with its problem or its cost, and each site's total cost.
-- postern:incompatible
--
-- Stored columns depend on these functions, so only a migration may change them.

-- normalize_json_text returns json_text with its strings in Unicode NFC, including what was written as \u escapes.
-- NUL and half a surrogate pair, which jsonb refuses, become U+FFFD.
CREATE FUNCTION postern.normalize_json_text(json_text text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
    IF strpos(json_text, '\u') = 0 AND (octet_length(json_text) = length(json_text) OR json_text IS NFC NORMALIZED) THEN
        RETURN json_text;
    END IF;
    -- JSON has no raw control characters, so they can mark the escapes that must remain: \x01 replaces \\, \x02 replaces
    -- the backslash of the others, and \x03 keeps their last letter from composing with the next character.
    json_text := replace(replace(replace(json_text, '\\', E'\x01'), '\u0000', '\ufffd'), '\"', E'\x02"');
    json_text := regexp_replace(json_text, '\\([^u]|u00(?:[01].|22|5[cC]))', E'\x02\\1\x03', 'g');
    BEGIN
        json_text := unistr(json_text);
    EXCEPTION WHEN syntax_error THEN -- \x04 protects the second half of each complete pair
        json_text := regexp_replace(json_text, '\\ud[89ab]..(?!\\ud[c-f])', '\\ufffd', 'gi');
        json_text := regexp_replace(json_text, '(\\ud[89ab]..)\\(ud[c-f]..)', E'\\1\x04\\2', 'gi');
        json_text := unistr(replace(regexp_replace(json_text, '\\ud[c-f]..', '\\ufffd', 'gi'), E'\x04', '\'));
    END;
    IF json_text IS NOT NFC NORMALIZED THEN
        -- normalize takes quadratic time on a run of combining marks, so a run in the blocks that have them ends after 200.
        json_text := normalize(regexp_replace(
            json_text, '[\u0300-\u10ff\u1200-\u302f\u3099\u309a\ua66f-\uabff\ufb1e-\ufe2f\uff9e\uff9f\U00010000-\U0001efff]{200}', E'\\&\x03', 'g'), NFC);
    END IF;
    RETURN replace(replace(replace(json_text, E'\x03', ''), E'\x02', '\'), E'\x01', '\\');
END $$;

-- get_filter_structure returns a filter as PostgreSQL prints it, with every string empty and every number 0.
CREATE FUNCTION postern.get_filter_structure(filter jsonpath) RETURNS text LANGUAGE sql IMMUTABLE
RETURN regexp_replace(regexp_replace(filter::text, '"(\\.|[^"\\])*"', '""', 'g'), '-?[0-9]+(\.[0-9]+)?', '0', 'g');

-- get_filter_problem returns the error code of a filter that is not allowed, or ''. It refuses the forms whose
-- cost can grow faster than the data, and every method that is not listed.
CREATE FUNCTION postern.get_filter_problem(filter text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    structure text;
BEGIN
    IF filter = '' THEN
        RETURN '';
    END IF;
    structure := postern.get_filter_structure(filter::jsonpath);
    RETURN CASE
        WHEN structure ~ '\*\*|\?|like_regex|\$""' THEN 'filter_unsupported_feature'
        WHEN structure ~ '\.(?!(type|size|double|ceiling|floor|abs)\(\))[a-z]' THEN 'filter_unsupported_method'
        -- Each list of subscripts multiplies the matches, and a number can have 131,072 digits.
        WHEN structure ~ ',| [*/%] ' THEN 'filter_unsupported_operator'
        WHEN EXISTS (SELECT FROM regexp_split_to_table(structure, '&&|\|\|') term WHERE term !~ '^[^$]*\$[^$]*$') THEN 'filter_invalid_comparison'
        WHEN structure !~ '==|!=|<|>|exists|starts with' THEN 'filter_condition_required'
        ELSE '' END;
EXCEPTION WHEN syntax_error OR data_exception OR program_limit_exceeded OR feature_not_supported THEN
    RETURN 'filter_syntax';
END $$;

-- compile_filter returns filter with its text in Unicode NFC, or NULL if it is empty or not allowed.
CREATE FUNCTION postern.compile_filter(filter text) RETURNS jsonpath LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF filter = '' OR postern.get_filter_problem(filter) <> '' THEN
        RETURN NULL;
    END IF;
    -- The printed form has only JSON's escapes. It drops some parentheses, so it is used only if the text changes.
    RETURN coalesce(nullif(postern.normalize_json_text(filter::jsonpath::text), filter::jsonpath::text), filter)::jsonpath;
END $$;

-- split_equality returns {field, value} if filter is one test of a field for equality with a value, and otherwise NULL.
CREATE FUNCTION postern.split_equality(filter jsonpath) RETURNS text[] LANGUAGE sql IMMUTABLE STRICT
RETURN regexp_match(filter::text, '^\((\$(?:\."(?:\\.|[^"\\])*"|\[\*\])+) == ("(?:\\.|[^"\\])*"|-?[0-9.]+|true|false|null)\)$');

-- get_filter_cost estimates the nanoseconds that filter takes for each KiB of data. Lax mode iterates over any array
-- on a path, with or without [*], so only a term that compares a top-level field is counted as cheap.
CREATE FUNCTION postern.get_filter_cost(filter jsonpath) RETURNS integer LANGUAGE sql IMMUTABLE STRICT
RETURN (SELECT sum(CASE WHEN term ~ '\$\.""[ )]' AND term !~ '[-+]|\)\.|\)\[' THEN 400 ELSE 2000 * greatest(2, regexp_count(term, '[-+.]')) END)
        FROM regexp_split_to_table(postern.get_filter_structure(filter), '&&|\|\|') term);

ALTER TABLE postern.receivers
    ADD filter_problem  text NOT NULL GENERATED ALWAYS AS (postern.get_filter_problem(filter)) STORED,
    ADD compiled_filter jsonpath GENERATED ALWAYS AS (postern.compile_filter(filter)) STORED,
    ADD filter_equality text[] GENERATED ALWAYS AS (postern.split_equality(postern.compile_filter(filter))) STORED,
    ADD filter_cost     integer GENERATED ALWAYS AS (postern.get_filter_cost(postern.compile_filter(filter))) STORED;

-- get_site_filter_cost adds up a site's filters, with new_filter in place of the filter of replaced_id. Parsing the data
-- counts once, and so do identical filters. Equality tests of one field share one pass: see evaluate_site_filters.
CREATE FUNCTION postern.get_site_filter_cost(site bigint, replaced_id uuid DEFAULT NULL, new_filter text DEFAULT '')
RETURNS integer LANGUAGE sql STABLE SET enable_seqscan = off SET jit = off AS $$
    SELECT coalesce(100000 + sum(cost), 0) FROM (
        SELECT CASE WHEN field IS NULL THEN sum(cost) ELSE least(sum(cost), 8 * max(greatest(cost, 4000))) END AS cost FROM (
            SELECT filter, filter_equality[1] AS field, filter_cost AS cost FROM postern.receivers
            WHERE site_id = site AND deleted_at IS NULL AND id IS DISTINCT FROM replaced_id
            UNION
            SELECT new_filter, (postern.split_equality(compiled))[1], postern.get_filter_cost(compiled) FROM postern.compile_filter(new_filter) compiled
        ) filters WHERE cost IS NOT NULL GROUP BY field) fields
$$;

ALTER TABLE postern.sites ADD filter_cost integer NOT NULL DEFAULT 0;
UPDATE postern.sites SET filter_cost = postern.get_site_filter_cost(id) WHERE id IN (SELECT site_id FROM postern.receivers WHERE filter <> '');

-- The filter could not evaluate this delivery's event, so the scheduler fails it without an attempt.
ALTER TABLE postern.queue ADD filter_failed boolean NOT NULL DEFAULT false;
