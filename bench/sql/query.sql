-- The filter alone, inside one query: a plain key, free names and no policy.

CREATE TABLE batches (names text[]);
ALTER TABLE batches ALTER names SET STORAGE plain;
INSERT INTO batches
SELECT array_agg(name) FROM (SELECT name, row_number() OVER () - 1 AS n FROM free) f
GROUP BY n / 100;
VACUUM (FREEZE, ANALYZE) batches;

SELECT namecheck_watch('users', 'username', 'reserving');
SELECT namecheck_reserve(array_agg('reserved' || n), 'reserving') FROM generate_series(1, 100000) n;
SELECT namecheck_rebuild('reserving'), namecheck_rebuild('namecheck_reservation');

CALL race('query', :rounds, 1e6,
    'exists', 'SELECT count(*) FROM free WHERE EXISTS (SELECT FROM users WHERE username = name)',
    'maybe_taken', 'SELECT count(*) FROM free WHERE username_maybe_taken(name)',
    'reserving', $$SELECT count(*) FROM free WHERE username_maybe_taken(name, 'reserving')$$,
    'arrays', 'SELECT count(usernames_maybe_taken(names)) FROM batches',
    'scan', $$SELECT count(*) FROM free WHERE name = ''$$);

SELECT namecheck_unwatch('users', 'username', 'reserving');

-- The bloom type, on at most two million names.
CREATE TABLE stored AS SELECT bloom_agg(username, 2000000) AS filter FROM (TABLE users LIMIT 2000000) AS some_users;

CALL race('bloom_agg', :rounds, :names,
    'count', 'SET LOCAL enable_indexonlyscan = off; SELECT count(username) FROM users',
    'bloom_agg', format('SELECT bloom_agg(username, %s) IS NULL FROM users', :names));

CALL race('bloom probe', :rounds, 1e6,
    'compare', $$SELECT count(*) FROM free WHERE name = (SELECT 'x')$$,
    'contains', 'SELECT count(*) FROM free WHERE (SELECT filter FROM stored) @> name');
