-- Arrays of 100 free names, and a rebuild.

CREATE FUNCTION taken_among(names text[]) RETURNS bigint LANGUAGE plpgsql
AS $$ BEGIN RETURN (SELECT count(*) FROM numbers WHERE username = ANY (names)); END $$;

CALL race('arrays', :rounds, 20000,
    'any', 'SELECT sum(taken_among(names)) FROM batches',
    'maybe_taken', $$SELECT count(usernames_maybe_taken(names, 'numbers')) FROM batches$$);

CALL race('rebuild', :rounds, :names,
    'count', 'SELECT count(username) FROM numbers',
    'rebuild', $$SELECT namecheck_rebuild('numbers')$$);
