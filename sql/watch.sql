-- namecheck_watch, namecheck_unwatch and namecheck_rebuild: arguments and repeats.
\i sql/include/setup.sql
CREATE TABLE users (id int PRIMARY KEY, username text UNIQUE, nick text, bio text, tags text[]);
CREATE VIEW triggers AS
SELECT tgname, tgenabled, encode(tgargs, 'escape') AS arguments
FROM pg_trigger WHERE tgfoid = 'namecheck_trigger'::regproc AND tgrelid = to_regclass('users')
ORDER BY tgname;

-- The table and the column
CALL fails('42P01', $$SELECT namecheck_watch('user', 'username')$$);
CALL fails('42703', $$SELECT namecheck_watch('users', 'user_name')$$);
CALL fails('42703', $$SELECT namecheck_watch('users', '"username"')$$);
CALL fails('42703', $$SELECT namecheck_watch('users', 'Username')$$);
CALL fails('42804', $$SELECT namecheck_watch('users', 'id')$$);
CALL fails('42804', $$SELECT namecheck_watch('users', 'tags')$$);
CALL fails('42804', $$SELECT namecheck_watch('users', 'ctid')$$);
CREATE MATERIALIZED VIEW frozen AS SELECT username FROM users;
CREATE UNIQUE INDEX ON frozen (username);
CALL fails('42809', $$SELECT namecheck_watch('triggers', 'tgname')$$);
CALL fails('42809', $$SELECT namecheck_watch('frozen', 'username')$$);
CALL fails('42809', $$SELECT namecheck_watch('users_username_key', 'username')$$);
CREATE TEMP TABLE scratch (username text UNIQUE);
\set VERBOSITY sqlstate
SELECT namecheck_watch('scratch', 'username');
SELECT namecheck_watch('pg_authid', 'rolname');
\set VERBOSITY default

-- The index
CALL fails('42704', $$SELECT namecheck_watch('users', 'nick')$$);
CREATE INDEX users_nick ON users (nick);
CREATE UNIQUE INDEX users_covering ON users (id) INCLUDE (nick);
CALL fails('42704', $$SELECT namecheck_watch('users', 'nick')$$);
CALL fails('42704', $$SELECT namecheck_watch('users', 'username', index_name => 'users_nick')$$);
CALL fails('42809', $$SELECT namecheck_watch('users', 'username', index_name => 'frozen_username_idx')$$);
CALL fails('42809', $$SELECT namecheck_watch('users', 'username', index_name => 'users')$$);
CREATE INDEX users_brin ON users USING brin (nick);
CALL fails('0A000', $$SELECT namecheck_watch('users', 'nick', index_name => 'users_brin')$$);
CREATE UNIQUE INDEX users_tagged ON users (bio, tags);
CALL fails('0A000', $$SELECT namecheck_watch('users', 'bio')$$);
CREATE UNIQUE INDEX users_lower ON users (lower(username));
CREATE UNIQUE INDEX users_trimmed ON users (btrim(username));
CALL fails('42P08', $$SELECT namecheck_watch('users', 'username')$$);
DROP INDEX users_trimmed;

-- An index whose build failed decides nothing.
CREATE TABLE twins (name text);
INSERT INTO twins VALUES ('a'), ('a');
CREATE UNIQUE INDEX CONCURRENTLY twins_name ON twins (name);
CALL fails('42704', $$SELECT namecheck_watch('twins', 'name')$$);

-- The options
CALL fails('42602', $$SELECT namecheck_watch('users', 'username', '')$$);
CALL fails('42622', $$SELECT namecheck_watch('users', 'username', repeat('n', 64))$$);
CALL fails('22023', $$SELECT namecheck_watch('users', 'username', fold => 'casefold')$$);
CALL fails('22023', $$SELECT namecheck_watch('users', 'username', false_positive_rate => 0)$$);
CALL fails('22023', $$SELECT namecheck_watch('users', 'username', false_positive_rate => 9e-10)$$);
CALL fails('22023', $$SELECT namecheck_watch('users', 'username', false_positive_rate => 1)$$);
CALL fails('22023', $$SELECT namecheck_watch('users', 'username', false_positive_rate => 'NaN')$$);
CALL fails('22023', $$SELECT namecheck_watch('users', 'username', capacity => 0)$$);
CALL fails('22023', $$SELECT namecheck_watch('users', 'username', capacity => 9223372036854775807)$$);
CALL fails('22004', $$SELECT namecheck_watch(NULL, 'username')$$);
CALL fails('22004', $$SELECT namecheck_watch('users', NULL)$$);
CALL fails('22004', $$SELECT namecheck_watch('users', 'username', NULL)$$);
CALL fails('22004', $$SELECT namecheck_watch('users', 'username', false_positive_rate => NULL)$$);
CALL fails('22004', $$SELECT namecheck_watch('users', 'username', counting => NULL)$$);
BEGIN READ ONLY;
CALL fails('25006', $$SELECT namecheck_watch('users', 'username')$$);
CALL fails('25006', $$SELECT namecheck_unwatch('users', 'username')$$);
ROLLBACK;
TABLE triggers;

-- With nothing watched, the quick check warns once and the others refuse.
SELECT username_maybe_taken('bob'), usernames_maybe_taken('{bob, NULL}');
SELECT username_maybe_taken('bob');
CALL fails('42704', $$SELECT username_available('bob')$$);
CALL fails('42704', $$SELECT username_check('bob')$$);
CALL fails('42704', $$SELECT username_suggest('bob')$$);
CALL fails('42704', $$SELECT namecheck_rebuild()$$);
CALL fails('42704', $$SELECT namecheck_verify()$$);

-- A migration can be rolled back.
BEGIN;
SELECT namecheck_watch('users', 'username');
SELECT username_available('bob');
ROLLBACK;
TABLE triggers;

-- A repeat changes nothing, and takes no lock that would stop a sign-up.
SELECT namecheck_watch('users', 'username');
SELECT array_agg((oid, xmin)::text ORDER BY oid) AS before FROM pg_trigger \gset
BEGIN;
SELECT namecheck_watch('users', 'username');
SELECT mode FROM pg_locks
WHERE relation = 'users'::regclass AND pid = pg_backend_pid() AND mode <> 'AccessShareLock';
COMMIT;
SELECT array_agg((oid, xmin)::text ORDER BY oid) = :'before' AS unchanged FROM pg_trigger;
TABLE triggers;

-- Other options replace the source.  The limits themselves are allowed.
SELECT namecheck_watch('users', 'username', 'default', 'users_username_key', 'LOWER', 1e-9, 1, true);
TABLE triggers;
SELECT namecheck_watch('users', 'username', false_positive_rate => 0.5);
TABLE triggers;
SELECT namecheck_watch('users', 'username', index_name => '-', fold => 'none', false_positive_rate => 0.5);
TABLE triggers;
SELECT namespace, table_name, column_name, key FROM watched;

CALL fails('42704', $$SELECT namecheck_rebuild('Default')$$);
CALL fails('42704', $$SELECT namecheck_rebuild('users')$$);
CALL fails('22004', $$SELECT namecheck_rebuild(NULL)$$);
CALL fails('22023', $$SELECT namecheck_rebuild(false_positive_rate => 0.51)$$);
CALL fails('22023', $$SELECT namecheck_rebuild(capacity => -1)$$);

-- An index that is not unique works, with a warning.
CREATE INDEX users_nick_hash ON users USING hash (lower(nick));
INSERT INTO users (id, nick) VALUES (1, 'bob'), (2, 'bob');
SELECT namecheck_watch('users', 'nick', 'btree', index_name => 'users_nick'),
       namecheck_watch('users', 'nick', 'hash', index_name => 'users_nick_hash');
SELECT name, username_available(name, 'btree') AS btree, username_available(name, 'hash') AS hash
FROM unnest('{bob, Bob, eve}'::text[]) name;

-- Names with the same hash are still different names.
SELECT min(name) AS one, max(name) AS other
FROM generate_series(1, 200000) i, concat('n', i) name
GROUP BY hashtext(name) HAVING count(*) > 1 LIMIT 1 \gset
INSERT INTO users (id, nick) VALUES (3, :'one'), (4, :'other');
DELETE FROM users WHERE id = 4;
SELECT username_available(:'one', 'hash') AS one, username_available(:'other', 'hash') AS other;

-- Unwatching removes one source, and can be repeated.
CALL fails('22004', $$SELECT namecheck_unwatch('users', NULL)$$);
CALL fails('42602', $$SELECT namecheck_unwatch('users', 'nick', '')$$);
SELECT namecheck_unwatch('users', 'nick');
SELECT namecheck_unwatch('users', 'nick', 'btree');
SELECT namecheck_unwatch('users', 'nick', 'btree');
SELECT namespace, column_name, key FROM watched ORDER BY 1;
SELECT namecheck_unwatch('users', 'nick', 'hash'), namecheck_unwatch('users', 'username');
TABLE triggers;
\i sql/include/cleanup.sql
