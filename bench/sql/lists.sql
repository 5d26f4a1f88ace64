-- Exact checks of free names, under short lists and long ones.  The entries are
-- made from the table's own names, with a letter added.  So they start as the
-- names that are asked about do, but seldom match.

CREATE TABLE asked AS SELECT name FROM free LIMIT 100000;
VACUUM (FREEZE, ANALYZE) asked;

CREATE TEMP TABLE word AS
SELECT word, row_number() OVER (ORDER BY md5(word)) AS n
FROM (SELECT DISTINCT substring(lower(username) FROM '[a-z]{4,7}') || 'q' AS word FROM users) words
WHERE word IS NOT NULL;

CREATE FUNCTION pg_temp.words(count int) RETURNS text[] LANGUAGE sql
RETURN (SELECT array_agg(word) FROM word WHERE n <= count);

-- A quarter each of prefixes, suffixes, parts, and two pieces.
CREATE FUNCTION pg_temp.wildcards(count int) RETURNS text[] LANGUAGE sql
RETURN (SELECT array_agg(CASE n % 4 WHEN 0 THEN word || '*' WHEN 1 THEN '*' || word WHEN 2 THEN '*' || word || '*'
                                    ELSE left(word, 2) || '*' || substr(word, 3) || '*' END)
        FROM word WHERE n <= count);

CREATE TEMP VIEW list AS
SELECT kind || ' ' || count AS ns, kind, count
FROM unnest('{word, anywhere, wildcard}'::text[]) kind, unnest('{10, 10000}'::int[]) count;

SELECT namecheck_watch('users', 'username', ns), namecheck_rebuild(ns)
FROM list;
SELECT CASE kind WHEN 'wildcard' THEN namecheck_reserve(pg_temp.wildcards(count), ns)
                 ELSE namecheck_block(pg_temp.words(count), ns, kind) END
FROM list;

INSERT INTO fact (fact, value) SELECT 'Entries in each long list', cardinality(pg_temp.words(10000));

SELECT array_agg(part ORDER BY ns, place) AS contenders
FROM list,
     unnest(ARRAY[ns, format('SELECT count(*) FROM asked WHERE username_available(name, %L)', ns)])
         WITH ORDINALITY AS parts (part, place) \gset
CALL race('lists', 3 * :rounds, 1e5, VARIADIC :'contenders'::text[]);

-- The other sections write to this table, and must not pay for these.
SELECT namecheck_unwatch('users', 'username', ns) FROM list;
DELETE FROM namecheck_data.namecheck_word;
DELETE FROM namecheck_data.namecheck_reservation WHERE namespace IN (SELECT ns FROM list);
