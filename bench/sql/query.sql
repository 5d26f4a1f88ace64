-- Many checks inside one query.

CREATE TABLE batches (names text[]);
ALTER TABLE batches ALTER names SET STORAGE plain;
INSERT INTO batches
SELECT array_agg(name) FROM (SELECT name, row_number() OVER () - 1 AS n FROM free) f
GROUP BY n / 100;

-- People pause after a word, which is often taken, and again at the name's end.
CREATE TABLE typed AS
SELECT unnest(ARRAY[substring(name FROM '^[a-z]+'), name]) AS name FROM free LIMIT 1000000;
VACUUM (FREEZE, ANALYZE) batches, typed;
INSERT INTO fact (fact, value)
SELECT 'taken among typed names', to_char(100 * avg((NOT username_available(name))::int), 'FM990%')
FROM typed;

SELECT namecheck_watch('users', 'username', 'reserving');
SELECT namecheck_reserve(array_agg('reserved' || n), 'reserving') FROM generate_series(1, 100000) n;
SELECT namecheck_rebuild('reserving'), namecheck_rebuild('namecheck_reservation');

CALL race('query', :rounds, 1e6,
    'exists', 'SELECT count(*) FROM free WHERE EXISTS (SELECT FROM users WHERE username = name)',
    'maybe_taken', 'SELECT count(*) FROM free WHERE username_maybe_taken(name)',
    'reserving', $$SELECT count(*) FROM free WHERE username_maybe_taken(name, 'reserving')$$,
    'arrays', 'SELECT count(usernames_maybe_taken(names)) FROM batches',
    'scan', $$SELECT count(*) FROM free WHERE name = ''$$);

CALL race('typing', :rounds, 1e6,
    'exists', 'SELECT count(*) FROM typed WHERE EXISTS (SELECT FROM users WHERE username = name)',
    'available', 'SELECT count(*) FROM typed WHERE NOT username_available(name)');

SELECT namecheck_unwatch('users', 'username', 'reserving');
