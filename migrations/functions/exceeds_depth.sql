-- exceeds_depth reports whether json_text nests objects and arrays more than max_depth deep, where max_depth is at
-- least 16. It takes linear time and no stack, whether or not the text is valid.
CREATE OR REPLACE FUNCTION postern.exceeds_depth(json_text text, max_depth integer) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    scalar_pattern CONSTANT text := '(?:[^][{}"]|"(?:[^"\\]|\\.)*"';
    brackets text;
BEGIN
    -- Nearly all data has few brackets or at most 16 levels. Both tests take a tenth of the time of the exact one.
    IF octet_length(json_text) - octet_length(replace(replace(json_text, '{', ''), '[', '')) <= max_depth
        OR json_text COLLATE "C" ~ ('^' || repeat(scalar_pattern || '|[[{]', 16) || scalar_pattern || ')*' || repeat('[]}])*', 16) || '$') THEN
        RETURN false;
    END IF;
    SELECT translate(string_agg(part, ''), '{}[],:0123456789 eE.+-trufalsn' || E'\t\r\n', '[][]') INTO brackets
    FROM string_to_table(replace(replace(json_text, '\\', ''), '\"', ''), '"') WITH ORDINALITY parts (part, index) WHERE index % 2 = 1;
    -- The depth peaks just before a closing bracket.
    RETURN EXISTS (
        SELECT FROM (SELECT sum(octet_length(part) - 1) OVER (ROWS UNBOUNDED PRECEDING) + 1 AS depth FROM string_to_table(brackets, ']') part) depths
        WHERE depth > max_depth);
END $$;
