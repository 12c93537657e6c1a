-- sum_histograms adds objects that map a bin to its count. It ignores NULL elements.
CREATE OR REPLACE FUNCTION postern.sum_histograms(histograms jsonb[]) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
    IF cardinality(histograms) = 1 THEN
        RETURN histograms[1];
    END IF;
    RETURN (SELECT jsonb_object_agg(key, count)
            FROM (SELECT key, sum(value::bigint) AS count FROM unnest(histograms) histogram, jsonb_each(histogram) GROUP BY key) bins);
END $$;
