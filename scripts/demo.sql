-- The tour that "make demo" gives.  psql shows each query before it runs it.
-- Output goes to /dev/null where it would only be an empty table.

\echo '\nnamecheck answers "may I have this name?", and a Bloom filter makes that fast.'
\set ECHO queries

\echo '\n-- 1. An ordinary table, with a million names. "C" gives the fastest index.\n'
CREATE TABLE users (username text COLLATE "C" NOT NULL);
COPY users FROM :'taken';
ALTER TABLE users ADD UNIQUE (username);

\echo '\n-- 2. Watch its column, and say which names are allowed. Each key is optional.\n'
\o /dev/null
CREATE EXTENSION namecheck;
SELECT namecheck_watch('users', 'username');
CREATE INDEX ON users (username_lookalike_key(username));
SELECT * FROM namecheck_apply('{"preset": "handle", "reserved": ["acme*"],
                                "blocked": ["jabberwock"], "lookalikes": true}');
\echo '\n-- A worker would now build the filters; this does it at once.'
SELECT namecheck_rebuild();
\o

\echo '\n-- 3. One call gives the whole answer. "a1ice" only looks new.\n'
SELECT name, reason, message, decided_by
FROM unnest('{al, postmaster, acme.team, the.jabberw0ck, alice, a1ice, mad.hatter.1865}'::text[]) AS name,
     username_check(name);

\echo '-- 4. A hold keeps a name through a sign-up, for whoever knows its secret.\n'
SELECT available FROM username_hold('mad.hatter.1865', 'secret-1', '10 minutes');

\echo '-- Writes get the same answer as checks. Anyone else is refused, ...\n'
\set ON_ERROR_STOP off
INSERT INTO users VALUES ('mad.hatter.1865');
\set ON_ERROR_STOP on

\echo '\n-- ... and the holder signs up. The filters know at once.\n'
BEGIN;
SET LOCAL namecheck.holder = 'secret-1';
INSERT INTO users VALUES ('mad.hatter.1865');
COMMIT;
SELECT name, reason
FROM unnest('{mad.hatter.1865, rnad_hatter_1865}'::text[]) AS name, username_check(name);

\set ECHO none
CREATE TABLE wishes (name text);
COPY wishes FROM :'free';
VACUUM ANALYZE users, wishes;
-- Enough probes to cache every page of the index.
SELECT count(*) FROM (SELECT * FROM wishes LIMIT 200000) AS some_wishes
WHERE EXISTS (SELECT FROM users WHERE username = name OFFSET 0) \g /dev/null
\set ECHO queries

\echo '-- 5. Why it is fast: these filters rule out most free names with no index probe.\n'
SELECT key, state, pg_size_pretty(bytes) AS size
FROM namecheck_status WHERE table_name = 'users'::regclass;

\echo '-- "wishes" has a million unused names. First, one probe of the cached index each,'
\echo '-- which only tells whether a name is taken. OFFSET 0 prevents a join.\n'
\timing on
SELECT count(*) AS taken FROM wishes
WHERE EXISTS (SELECT FROM users WHERE username = name OFFSET 0);
\echo '\n-- Now the whole answer for each. A few are refused, as look-alikes or by the rules.\n'
SELECT count(*) AS available FROM wishes WHERE username_available(name);
\timing off
\echo '\n-- With one check for each round trip the gain is less; see docs/performance.md.'

\echo '\n-- 6. The filters can say "maybe" of a free name, but never "free" of a taken one.\n'
SELECT count(*) AS taken,
       count(*) FILTER (WHERE NOT username_maybe_taken(username)) AS called_free
FROM users;
