-- matches_receiver is the rule for which receivers get an event: the subscription first, then the filter. NULL
-- means that the filter cannot be evaluated. PostgreSQL inlines it, so filter_result is computed only if it is needed.
CREATE OR REPLACE FUNCTION postern.matches_receiver(patterns text[], filter text, event text, filter_result boolean)
RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
SELECT CASE WHEN NOT postern.matches_subscription(patterns, event) THEN false WHEN filter = '' THEN true ELSE filter_result END
$$;
