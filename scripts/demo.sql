-- The tour that "make demo" gives.  psql shows each query before it runs it.
\set ECHO queries

\echo '\n-- 1. An ordinary table, with a million names. "C" gives the fastest index.\n'
CREATE TABLE users (username text COLLATE "C" NOT NULL);
COPY users FROM :'taken';
ALTER TABLE users ADD UNIQUE (username);

\echo '\n-- 2. Watch its column. A worker would now build the filter; this does it at once.\n'
CREATE EXTENSION namecheck;
\o /dev/null
SELECT namecheck_watch('users', 'username');
\o
SELECT namecheck_rebuild() AS names_read;

\echo '-- 3. A taken name and a free one. "f" is certain; "t" means "ask the index".\n'
SELECT username_maybe_taken('alice') AS alice,
       username_maybe_taken('alice.in.wonderland') AS wonderland;

\echo '-- 4. Someone signs up. The filter knows at once.\n'
INSERT INTO users VALUES ('alice.in.wonderland');
SELECT username_maybe_taken('alice.in.wonderland');

\echo '-- 5. Someone else saw the same green tick. The UNIQUE index refuses them.\n'
\set ON_ERROR_STOP off
INSERT INTO users VALUES ('alice.in.wonderland');
\set ON_ERROR_STOP on

\echo '\n-- 6. A deleted name is free, but stays a "maybe" until the next rebuild.\n'
DELETE FROM users WHERE username = 'alice';
SELECT username_maybe_taken('alice'), username_available('alice');
SELECT namecheck_rebuild() AS names_read;
SELECT username_maybe_taken('alice'), username_available('alice');

\echo '-- 7. What the DBA sees.\n'
SELECT table_name, key, state, names, capacity,
       pg_size_pretty(bytes) AS size, target_fpr,
       round(estimated_fpr::numeric, 4) AS estimated_fpr
FROM namecheck_status;

\echo '-- 8. Ask about every taken name, and a million free ones. The filter has room to'
\echo '--    grow, so it beats its target rate.\n'
SELECT count(*) AS taken,
       count(*) FILTER (WHERE NOT username_maybe_taken(username)) AS called_free
FROM users;
CREATE TABLE wishes (name text);
COPY wishes FROM :'free';
SELECT count(*) AS free,
       round(avg(username_maybe_taken(name)::int), 4) AS false_positive_rate
FROM wishes;

\set ECHO none
VACUUM ANALYZE users, wishes;
-- Enough probes to cache every page of the index.
SELECT count(*) FROM (SELECT * FROM wishes LIMIT 200000) AS some_wishes
WHERE EXISTS (SELECT FROM users WHERE username = name OFFSET 0) \g /dev/null
\set ECHO queries

\echo '-- 9. The same million checks, timed: the cached index alone, then the filter.'
\echo '--    OFFSET 0 keeps it to one index probe for each name.\n'
\timing on
SELECT count(*) AS taken FROM wishes
WHERE EXISTS (SELECT FROM users WHERE username = name OFFSET 0);
\echo
SELECT count(*) AS maybe_taken FROM wishes
WHERE username_maybe_taken(name);
\timing off
\echo '\n-- The filter leaves only those maybes for the index.'

\echo '\n-- 10. A hold keeps a name for one person, known by a secret, through a sign-up.\n'
SELECT available FROM username_hold('mad.hatter.1865', 'secret-1', '10 minutes');
SELECT reason, message FROM username_check('mad.hatter.1865');
BEGIN;
SET LOCAL namecheck.holder = 'secret-1';
INSERT INTO users VALUES ('mad.hatter.1865');
COMMIT;

\echo '\n-- 11. Refuse names that only look new: "rn" for "m", or other separators.\n'
CREATE INDEX ON users (username_skeleton(username, '._-'));
\o /dev/null
SELECT namecheck_set_option('lookalikes', 'on');
\o
SELECT name, reason
FROM unnest('{mad.hatter.1865, rnad.hatter.1865, madhatter_1865, march.hare.1865}'::text[]) AS name,
     username_check(name);
