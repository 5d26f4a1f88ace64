\set ECHO none
-- Checks names against the table "users".  "agreed": the INSERT meets the same,
-- and a name that is refused is never called free.
CREATE FUNCTION ask(VARIADIC names text[]) RETURNS TABLE (name text, reason text, agreed boolean)
LANGUAGE sql AS $$
    SELECT name, reason,
           reason = outcome(format('INSERT INTO users VALUES (%L)', name)) AND
           (available OR (username_maybe_taken(name) AND (usernames_maybe_taken(ARRAY[name]))[1]))
    FROM unnest(names) name, username_check(name)
$$;
\set ECHO all
