-- like_patterns converts subscriptions such as "content.*" to lower-case LIKE patterns.
CREATE OR REPLACE FUNCTION postern.like_patterns(events jsonb) RETURNS text[] LANGUAGE sql IMMUTABLE
RETURN ARRAY(SELECT replace(replace(lower(e COLLATE "C"), '_', '\_'), '*', '%') FROM jsonb_array_elements_text(events) e);
