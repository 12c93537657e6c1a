-- evaluate_site_filters returns an object with the result of matches_filter for each filter of the receivers that
-- subscribe to event. The data is parsed once, and identical filters are evaluated once. Eight or more equality tests
-- of one field read that field once, into a hash table. get_site_filter_cost counts on all three.
CREATE OR REPLACE FUNCTION postern.evaluate_site_filters(site bigint, event text, data text) RETURNS jsonb LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    document CONSTANT jsonb := postern.try_parse_jsonb(data);
    results jsonb := '{}';
    sources text[];
    paths jsonpath[];
    filter_group record;
BEGIN
    IF document IS NULL THEN
        RETURN results;
    END IF;
    -- For a few filters, starting the queries that group them would take longer than evaluating them.
    SELECT array_agg(filter), array_agg(compiled_filter) INTO sources, paths FROM (
        SELECT filter, compiled_filter FROM postern.receivers
        WHERE site_id = site AND enabled AND compiled_filter IS NOT NULL AND postern.matches_subscription(patterns, event) LIMIT 8) first_filters;
    IF cardinality(sources) < 8 THEN
        FOR i IN 1 .. cardinality(sources) LOOP
            CONTINUE WHEN results ? sources[i];
            results := results || jsonb_build_object(sources[i], postern.matches_filter(paths[i], document));
        END LOOP;
        RETURN results;
    END IF;
    FOR filter_group IN
        SELECT shared_field, array_agg(filter) AS filters, array_agg(compiled_filter) AS compiled_filters, array_agg(value) AS field_values
        FROM (
            SELECT filter, compiled_filter, value, CASE WHEN count(field) OVER (PARTITION BY field) >= 8 THEN field END AS shared_field
            FROM (SELECT DISTINCT ON (filter COLLATE "C") filter, compiled_filter, filter_equality[1] COLLATE "C" AS field, filter_equality[2] AS value
                  FROM postern.receivers
                  WHERE site_id = site AND enabled AND compiled_filter IS NOT NULL AND postern.matches_subscription(patterns, event)) distinct_filters
        ) filters GROUP BY shared_field
    LOOP
        IF filter_group.shared_field IS NULL THEN
            results := results || (
                SELECT jsonb_object_agg(filter, postern.matches_filter(compiled_filter, document))
                FROM unnest(filter_group.filters, filter_group.compiled_filters) f (filter, compiled_filter));
        ELSE -- [*] unwraps one level of array, as == does in lax mode
            results := results || (
                SELECT jsonb_object_agg(filter, value::jsonb IN (SELECT jsonb_path_query(document, (filter_group.shared_field || '[*]')::jsonpath)))
                FROM unnest(filter_group.filters, filter_group.field_values) f (filter, value));
        END IF;
    END LOOP;
    RETURN results;
END $$;
