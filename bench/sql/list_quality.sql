-- The report of bench/lists.sh.  Each list of words has a namespace of its own.
-- "anywhere" is the English list, with that mode for entries of five characters or more.

SET client_min_messages = error;
CREATE TABLE users (name text UNIQUE);
CREATE INDEX ON users (username_skeleton(name, '._-'));

INSERT INTO input SELECT 'anywhere', kind, name, rival_flags FROM input WHERE list = 'en' AND kind <> 'first name';

\o /dev/null
SELECT namecheck_watch('users', 'name', list), namecheck_block(array_agg(name), list), namecheck_rebuild(list)
FROM input WHERE kind = 'blocked' GROUP BY list;
SELECT namecheck_block(array_agg(name), 'anywhere', match => 'anywhere')
FROM input WHERE list = 'anywhere' AND kind = 'blocked' AND length(name) >= 5;
\o

\echo Names flagged, of the disguised words and of the dictionary words that are not listed
SELECT list, kind, count(*) AS names, count(*) FILTER (WHERE NOT username_available(name, list)) AS namecheck,
       count(*) FILTER (WHERE rival_flags) AS obscenity
FROM input WHERE rival_flags IS NOT NULL GROUP BY list, kind ORDER BY list DESC, lower(kind);

\echo Dictionary words that are blocked though not listed
SELECT list, left(string_agg(name, ' '), 200) AS words
FROM input WHERE kind = 'dictionary' AND CASE WHEN kind = 'dictionary' THEN NOT username_available(name, list) END
GROUP BY list;

\echo Blocked words that are free once the exceptions of obscenity are allowed
SELECT namecheck_allow(array_agg(name), 'obscenity') FROM input WHERE kind = 'allowed' \gset
SELECT count(*) AS words, count(*) FILTER (WHERE username_available(name, list)) AS freed
FROM input WHERE list = 'obscenity' AND kind = 'blocked';

\o /dev/null
SELECT namecheck_set_option('lookalikes', 'on', list), namecheck_set_option('languages', list, list),
       namecheck_reserve(ARRAY(SELECT name FROM input WHERE kind = 'reserved'), list),
       namecheck_block(ARRAY(SELECT name FROM input WHERE kind = 'blocked' AND list IN ('en', 'obscenity')), list)
FROM (SELECT DISTINCT list FROM input WHERE kind = 'first name') languages;
SELECT namecheck_rebuild('namecheck_reservation');
\o

CREATE TABLE number AS
SELECT '' AS number UNION SELECT to_char(n, 'FM00') FROM generate_series(0, 9) n
UNION SELECT gap || n FROM generate_series(0, 99) n, unnest('{"",_}'::text[]) gap
UNION SELECT n::text FROM generate_series(1950, 2025) n
UNION SELECT unnest('{007,101,111,123,321,331,411,420,455,505,666,777,911,1234}'::text[]);

CREATE TABLE first_name AS
SELECT DISTINCT list, username_normalize(name, list) AS name FROM input WHERE kind = 'first name';
DELETE FROM first_name f
WHERE EXISTS (SELECT FROM input i
              WHERE lower(i.name) = f.name
                AND (kind = 'reserved' OR kind = 'blocked' AND i.list IN (f.list, 'en', 'obscenity')));

\echo First names that are not listed, alone and with a number, under reservations with lookalikes and blocked words
SELECT list, count(DISTINCT name) AS names, count(*) AS checks, count(*) FILTER (WHERE is_refused) AS refused,
       left(string_agg(name || number, ' ' ORDER BY number, name) FILTER (WHERE is_refused), 200) AS such_as
FROM (SELECT list, name, number, (username_check(name || number, list)).reason IN ('reserved', 'blocked') AS is_refused
      FROM first_name, number OFFSET 0) checks
GROUP BY list ORDER BY list;
