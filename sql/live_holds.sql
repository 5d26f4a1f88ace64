-- A hold keeps a name for one holder, in every check and at the write.
\i sql/include/setup.sql
\i sql/include/verdicts.sql
CREATE TABLE users (id serial PRIMARY KEY, name text, note text);
CREATE UNIQUE INDEX ON users (lower(name));
INSERT INTO users (name) VALUES ('ann');
SELECT namecheck_watch('users', 'name'), namecheck_rebuild();

SELECT * FROM username_hold('Bob', 'b');
SELECT * FROM verdicts('users', '{Bob, bob, BOB, bobby, ann}');
SELECT * FROM verdicts('users', '{Bob, bob}', holder => 'b');
SELECT verdict('users', 'bob', holder => 'B') AS other_holder, verdict('users', 'bob', 'ann') AS rename,
       verdict('users', 'bob', 'ann', 'b') AS holders_rename;
SELECT * FROM username_hold('bob', 'c');
SELECT * FROM username_hold('ANN', 'c');
CALL fails('23514', $$INSERT INTO users (name) VALUES ('bob')$$);
SELECT reason FROM username_check('BOB', current_name => 'bob');

-- Holding again renews, for a longer or a shorter time.
CREATE FUNCTION minutes_left(name text) RETURNS int LANGUAGE sql
RETURN round(extract(epoch FROM (username_explain(name) ->> 'until')::timestamptz - clock_timestamp()) / 600) * 10;
SELECT minutes_left('bob');
SELECT available, minutes_left('bob') FROM username_hold('bob', 'b', '2 hours');
SELECT available, minutes_left('bob') FROM username_hold('BOB', 'b', '1 hour');
TABLE kept;

-- A new hold replaces the holder's last, and a refused one leaves it.
SELECT count(*) FROM unnest('{c, ca, car, carl}'::text[]) n, username_hold(n, 'c') WHERE available;
SELECT reason FROM unnest('{ann, bob}'::text[]) n, username_hold(n, 'c');
SELECT * FROM verdicts('users', '{c, ca, car, carl}');

-- Only the holder releases it, and only by its name.
SELECT username_release('carl', 'b') AS other_holder, username_release('car', 'c') AS other_name,
       verdict('users', 'carl');
SELECT username_release('CARL', 'c'), username_release('carl', 'c') AS again, verdict('users', 'carl');

-- The write uses it up, and a rollback restores it.
BEGIN;
SET LOCAL namecheck.holder = 'b';
INSERT INTO users (name) VALUES ('other');
TABLE kept;
SAVEPOINT s;
INSERT INTO users (name) VALUES ('bob');
TABLE kept;
ROLLBACK TO s;
SELECT holds, verdict('users', 'bob') FROM kept;
UPDATE users SET name = 'bob' WHERE name = 'other';
TABLE kept;
ROLLBACK;
SELECT holds, verdict('users', 'bob') FROM kept;
BEGIN;
SAVEPOINT s;
SELECT available, username_release('bob', 'b') FROM username_hold('dora', 'd');
SELECT * FROM verdicts('users', '{bob, dora}');
ROLLBACK TO s;
COMMIT;
SELECT * FROM verdicts('users', '{bob, dora}');

-- Every kind of write is refused, and works for the holder.
CREATE TABLE writes AS SELECT unnest(ARRAY[
    $$INSERT INTO users (name) VALUES ('one'), ('bob'), ('two')$$,
    $$INSERT INTO users (name) VALUES ('bob') ON CONFLICT DO NOTHING$$,
    $$INSERT INTO users (name) VALUES ('ann') ON CONFLICT (lower(name)) DO UPDATE SET name = 'bob'$$,
    $$MERGE INTO users USING (SELECT) s ON false WHEN NOT MATCHED THEN INSERT (name) VALUES ('bob')$$,
    $$MERGE INTO users USING (SELECT) s ON name = 'ann' WHEN MATCHED THEN UPDATE SET name = 'bob'$$,
    $$WITH w AS (INSERT INTO users (name) VALUES ('bob')) SELECT$$]) AS statement;
SELECT outcome(statement), outcome(format('CALL as_holder(%L, %L)', 'b', statement)) AS holder FROM writes;
\set VERBOSITY terse
COPY users (name) FROM stdin;
bob
\.
\set VERBOSITY default

-- A write that inserts nothing keeps the hold.
CALL as_holder('b', $$INSERT INTO users VALUES (1, 'bob') ON CONFLICT DO NOTHING$$);
SELECT verdict('users', 'bob');

-- Loads and replication are not refused.
BEGIN;
SET LOCAL namecheck.enforce = off;
SELECT outcome($$INSERT INTO users (name) VALUES ('bob')$$);
SET LOCAL namecheck.enforce = on;
SET LOCAL session_replication_role = replica;
INSERT INTO users (name) VALUES ('bob');
SET LOCAL session_replication_role = origin;
UPDATE users SET name = 'BOB', note = 'the row stays' WHERE name = 'bob';
SELECT verdict('users', 'bob', holder => 'b') AS holder, (username_check('bob')).reason AS others;
ROLLBACK;

CALL as_holder('b', $$INSERT INTO users (name) VALUES ('BOB')$$);
SELECT holds, verdict('users', 'bob', holder => 'b') FROM kept;
DELETE FROM users WHERE name = 'BOB';
SELECT verdict('users', 'bob');

-- Suggestions pass over held names, but not over the asker's own.
SELECT suggestions('ann') AS offered \gset
SELECT count(*) FROM unnest(:'offered'::text[]) n, username_hold(n, n) WHERE available;
SELECT suggestions('ann') && :'offered' AS held_are_offered, verdict('users', n), count(*)
FROM unnest(suggestions('ann')) n GROUP BY 1, 2;
BEGIN;
SELECT set_config('namecheck.holder', (:'offered'::text[])[1], true) = ANY (suggestions('ann')) AS own_is_offered;
COMMIT;

-- It ends by the clock, also inside a transaction.
BEGIN;
SELECT available FROM username_hold('eve', 'e', '1 ms');
CALL await_expiry();
SELECT verdict('users', 'eve'), username_release('eve', 'e');
SELECT available FROM username_hold('eve', 'f');
SELECT verdict('users', 'eve', holder => 'e'), (username_hold('eve', 'e')).reason AS renewal;
COMMIT;

-- Each scope and each namespace has its own, however the scope is spelled.
CREATE TABLE members (org text, name text);
CREATE UNIQUE INDEX ON members (lower(org), name);
SELECT namecheck_watch('members', 'name', 'members'), namecheck_rebuild('members');
SELECT available FROM unnest('{acme, zenith}'::text[]) org,
    username_hold('gus', 'f', namespace => 'members', scope => jsonb_build_object('org', org));
SELECT org, verdict('members', 'gus', scope => jsonb_build_object('org', org), ns => 'members')
FROM unnest('{acme, ACME, zenith, other}'::text[]) org;
SELECT * FROM verdicts('users', '{gus, eve}');
SELECT available FROM username_hold('gus', 'f', '1 hour', 'members', '{"org": "Acme"}');
SELECT count(*) FROM namecheck_data.namecheck_hold WHERE namespace = 'members' AND kind = 'h';
SELECT available FROM username_hold('guy', 'f', '1 hour', 'members', '{"org": "aCME"}');
SELECT * FROM verdicts('members', '{gus, guy}', scope => '{"org": "acme"}', ns => 'members');
SELECT username_release('guy', 'f', 'members', '{"org": "ACME"}'),
       verdict('members', 'guy', scope => '{"org": "acme"}', ns => 'members'),
       verdict('members', 'gus', scope => '{"org": "zenith"}', ns => 'members') AS other_scope;

-- Once the holds have a filter, a free name is not looked up among them.
SELECT namecheck_rebuild('namecheck_hold') > 0 AS built, username_available('warm');
BEGIN;
\set scans 'pg_stat_get_xact_numscans(''namecheck_data.namecheck_hold_key''::regclass)'
SELECT :scans AS before \gset
SELECT bool_and(username_available('free' || i)) FROM generate_series(1, 100) i;
INSERT INTO users (name) SELECT 'free' || i FROM generate_series(1, 100) i;
SELECT :scans - :before < 10 AS few_lookups, :scans AS before \gset
\echo :few_lookups
SELECT username_available('eve'), :scans > :before AS for_a_held_one;
ROLLBACK;

-- A namespace that has none does not look, even for a holder and a held name.
BEGIN;
CREATE TABLE plain (name text UNIQUE);
SELECT namecheck_watch('plain', 'name', 'plain');
SELECT username_available('warm', 'plain') FROM set_config('namecheck.holder', 'f', true);
INSERT INTO plain VALUES ('warm');
\set scans 'pg_stat_get_xact_numscans(''namecheck_data.namecheck_hold_key''::regclass) + pg_stat_get_xact_numscans(''namecheck_data.namecheck_hold_holder''::regclass)'
SELECT :scans AS before \gset
SELECT bool_and(username_available(n, 'plain')) FROM unnest('{eve, free}'::text[]) n;
INSERT INTO plain VALUES ('eve'), ('free');
UPDATE plain SET name = name || 'x';
DELETE FROM plain;
SELECT :scans - (:before) AS lookups;
ROLLBACK;

-- Bad arguments
CALL fails('22004', $$SELECT username_hold('x', NULL)$$);
CALL fails('22023', $$SELECT username_hold('x', '')$$);
CALL fails('22001', $$SELECT username_hold('x', repeat('h', 1001))$$);
CALL fails('22004', $$SELECT username_release('x', NULL)$$);
CALL fails('22023', $$SELECT username_release('x', '')$$);
CALL fails('22004', $$SELECT username_hold('x', 'h', NULL)$$);
CALL fails('22023', $$SELECT username_hold('x', 'h', '0')$$);
CALL fails('22023', $$SELECT username_hold('x', 'h', '-1 minute')$$);
CALL fails('22023', $$SELECT username_hold('x', 'h', '30 days 1 second')$$);
CALL fails('22023', $$SELECT username_hold('x', 'h', '1 month -30 days')$$);
CALL fails('22023', $$SELECT username_hold('x', 'h', '1 day -24 hours')$$);
CALL fails('22023', $$SELECT username_hold('x', 'h', namespace => 'members')$$);
CALL fails('42704', $$SELECT username_hold('x', 'h', namespace => 'nowhere')$$);
SELECT extract(epoch FROM d)::int / 3600 AS hours, (username_hold('longest', repeat('h', 1000), d)).available
FROM unnest('{30 days, 1 day -1 hour, -1 day +25 hours}'::interval[]) d;
SELECT username_hold(NULL, 'h'), username_hold('x', 'h', namespace => NULL),
       username_hold('x', 'h', scope => NULL), username_release(NULL, 'h'), username_explain(NULL);
SELECT reason FROM unnest(ARRAY[noise(9000), repeat('x', 2000000)]) n, username_hold(n, 'h');
BEGIN READ ONLY;
CALL fails('25006', $$SELECT username_hold('x', 'h')$$);
CALL fails('25006', $$SELECT username_release('x', 'h')$$);
COMMIT;

-- The particulars of each refusal.  The rules come before a hold.
SELECT namecheck_set_rules(max_length => 8, alphabet => 'a-zé0-9');
SELECT namecheck_reserve('{root, sys*}'), namecheck_block('{darn}'), namecheck_set_option('pattern', '.*[^9]');
ALTER TABLE users ADD CONSTRAINT no_digit_first CHECK (name !~ '^[0-9]') NOT VALID;
SELECT n, username_explain(n) - '{message, until}'::text[] AS explained, username_explain(n) ? 'until' AS until,
       (username_hold(n, 'h')).reason AS hold
FROM unnest(ARRAY['free', 'ann', 'eve', 'x', 'muchtoolong', 'éé!é!', 'ab"', 'ab\', 'a..b', '1abc',
                  'abc9', 'root', 'system', 'darn.it']) n;
SELECT username_explain('a b') ->> 'character' = ' ' AS space, username_explain(E'ab\n') -> 'position' AS newline;

-- The same life in each kind of table
\i sql/include/schemas.sql
\i sql/include/verdicts_of_sources.sql
CREATE FUNCTION life(s sources) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    seen text;
BEGIN
    PERFORM namecheck_rebuild(s.ns);
    seen := verdict_in(s, 'kim');
    PERFORM username_hold('kim', 'k', '1 hour', s.ns, s.scopes -> 0);
    seen := concat_ws(' ', seen, verdict_in(s, 'kim'), verdict_in(s, 'kim', holder => 'k'), verdict_in(s, 'zed'));
    CALL write_in(s, 'kim', holder => 'k');
    RETURN concat_ws(' ', seen, verdict_in(s, 'kim'));
END $$;
SELECT life(s), count(*), CASE WHEN count(*) < 9 THEN array_agg(ns) END FROM sources s GROUP BY 1 ORDER BY 2 DESC, 1;

-- A hold stops exactly those spellings, in those scopes, that a row would.
CREATE FUNCTION refusals(s sources) RETURNS text[] LANGUAGE sql
RETURN ARRAY(SELECT replace(verdict(s.tab, n, NULL, '', scope, s.ns, s.col, s.fold), 'free', 'available')
             FROM unnest('{lee, LEE, "lee ", l.ee, 1ee}'::text[]) n, jsonb_array_elements(s.scopes) scope);
CREATE FUNCTION held_and_taken(s sources, OUT held text[], OUT taken text[]) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM username_hold('lee', 'l', '1 hour', s.ns, s.scopes -> 0);
    held := array_replace(refusals(s), 'held', 'taken');
    CALL write_in(s, 'lee', holder => 'l');
    taken := refusals(s);
END $$;
SELECT ns, held, taken FROM sources s, held_and_taken(s)
WHERE ns <> 'discourse' AND (held <> taken OR held::text ~ 'WRONG' OR held[1] <> 'taken');
SELECT count(*) AS left_over FROM namecheck_data.namecheck_hold WHERE kind = 'h' AND namespace IN (SELECT ns FROM sources);
\i sql/include/cleanup.sql
