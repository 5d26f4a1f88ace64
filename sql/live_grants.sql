-- A grant gives one holder a name that is kept from everyone else.
\i sql/include/setup.sql
\i sql/include/verdicts.sql
CREATE TABLE users (id serial PRIMARY KEY, name text CONSTRAINT not_root CHECK (name <> 'root'));
CREATE UNIQUE INDEX ON users (lower(name));
INSERT INTO users (name) VALUES ('ann'), ('bob'), ('paypal');
SELECT namecheck_watch('users', 'name'), namecheck_set_rules(alphabet => 'a-zA-Z0-9'),
       namecheck_reserve('{admin, brand, root, sys_*}'), namecheck_rebuild();

SELECT namecheck_grant(n, 'g') FROM unnest('{Admin, plain, ann, x, root}'::text[]) n;
SELECT n, verdict('users', n) AS anyone, verdict('users', n, holder => 'h') AS other_holder,
       verdict('users', n, holder => 'g') AS holder, verdict('users', n, 'bob', 'g') AS holders_rename
FROM unnest('{admin, ADMIN, plain, brand, x, nobody}'::text[]) n;

-- It lifts neither a row nor a CHECK, and current_name does not claim it.
SELECT verdict('users', 'ann', holder => 'g'), verdict('users', 'ANN', 'ann') AS own_row,
       (username_check('plain', current_name => 'plain')).reason AS pretender;
SET namecheck.holder = 'g';
SELECT username_explain('root') - 'message';
RESET namecheck.holder;
SELECT username_explain('plain') - 'message';
SELECT (username_check('admin', current_name => 'admin')).reason AS pretender;
SELECT (username_check('ann')).reason AS taken_and_granted;

-- The holder may hold it too.  The write uses both up, and a rollback restores them.
SELECT available, username_release('plain', 'g') FROM username_hold('admin', 'g');
BEGIN;
CALL as_holder('g', $$INSERT INTO users (name) VALUES ('admin')$$);
TABLE kept;
ROLLBACK;
TABLE kept;
CALL as_holder('g', $$INSERT INTO users (name) VALUES ('admin')$$);
UPDATE users SET name = 'Admin' WHERE name = 'admin';
DELETE FROM users WHERE name = 'Admin';
SELECT verdict('users', 'admin', holder => 'g');

-- It is trimmed, as a reservation is.
BEGIN;
SELECT namecheck_grant(E' brand\r\n', 'padded');
SELECT verdict('users', 'brand') AS anyone, verdict('users', 'brand', holder => 'padded') AS holder;
ROLLBACK;

-- One with a wildcard stays, and keeps nothing from others.
SELECT namecheck_grant('SYS_*', 's'), namecheck_grant('bot*', 's');
CALL as_holder('s', $$INSERT INTO users (name) VALUES ('sys_1'), ('Sys_2')$$);
SELECT n, verdict('users', n) AS anyone, verdict('users', n, holder => 's') AS holder
FROM unnest('{sys_3, sys_, bot1, brand}'::text[]) n;
SELECT verdict('users', 'sys_1', holder => 's');

-- It gives way to another's hold, and to another's grant of the very name.
SELECT available, namecheck_grant('bot2', 'g'), namecheck_grant('bot3', 'g') FROM username_hold('bot2', 'h');
SELECT n, verdict('users', n, holder => 's') AS wildcard, verdict('users', n, holder => 'g') AS exact,
       verdict('users', n, holder => 'h') AS hold
FROM unnest('{bot2, bot3}'::text[]) n;

-- Of two who are granted the very name, the first to write gets it.
SELECT namecheck_grant('bot3', 'second');
SELECT verdict('users', 'bot3', holder => 'g') AS first, verdict('users', 'bot3', holder => 'second') AS second;
CALL as_holder('second', $$INSERT INTO users (name) VALUES ('bot3')$$);
SELECT verdict('users', 'bot3', holder => 'g');

-- Granting again replaces it, so an expiry that is past revokes it.
SELECT namecheck_grant('brand', 'g'), namecheck_grant('BRAND', 'g', expires_at => '2999-01-01 00:00Z'),
       namecheck_grant('plain', 'g', expires_at => '2999-01-01 00:00Z');
SELECT verdict('users', 'brand', holder => 'g'),
       (username_explain('plain') ->> 'until')::timestamptz = '2999-01-01 00:00Z' AS until;
SELECT namecheck_grant('brand', 'g', expires_at => '-infinity'), namecheck_grant('sys_*', 's', expires_at => now()),
       namecheck_grant('plain', 'g', expires_at => clock_timestamp() + '20 ms');
CALL await_expiry();
SELECT verdict('users', 'brand', holder => 'g'), verdict('users', 'sys_3', holder => 's'), verdict('users', 'plain');

-- It lifts a cool-down, a look-alike and a blocked word, for its holder alone.
CREATE INDEX ON users (username_skeleton(name, '._-'));
SELECT namecheck_set_option('cooldown', '1 day'), namecheck_set_option('lookalikes', 'on'), namecheck_rebuild();
DELETE FROM users WHERE name = 'bob';
SELECT namecheck_block('{darn}'), namecheck_grant('bob', 'g'), namecheck_grant('paypa1', 'g'), namecheck_grant('darn', 'g');
SELECT n, verdict('users', n) AS anyone, verdict('users', n, holder => 'g') AS holder
FROM unnest('{bob, paypa1, pay.pal, darn}'::text[]) n;

-- Revoking one grant leaves all of the holder's grant of a look-alike.
SELECT namecheck_grant('lumen', 'g'), namecheck_grant('1umen', 'g'), namecheck_grant('1umen', 'g', expires_at => now());
SELECT verdict('users', 'lumen'), verdict('users', '1umen');

-- One row may use a grant in several columns, and has then used it up.
CREATE TABLE shops (name text UNIQUE, slug text UNIQUE, host text UNIQUE);
SELECT namecheck_watch('shops', c, 'shops') FROM unnest('{name, slug, host}'::text[]) c;
SELECT namecheck_reserve('{acme, ajax}', 'shops'), namecheck_grant('acme', 'g', 'shops');
SET namecheck.holder = 'g';
SELECT outcome($$INSERT INTO shops VALUES ('acme', 'ajax')$$) AS other_name,
       outcome($$INSERT INTO shops VALUES ('acme', 'x'), ('y', 'Acme')$$) AS other_row;
INSERT INTO shops VALUES ('acme', 'acme', 'acme');
DELETE FROM shops;
SELECT outcome($$INSERT INTO shops VALUES ('acme', 'acme')$$) AS again;
RESET namecheck.holder;

-- Bad arguments
CALL fails('22004', $$SELECT namecheck_grant(NULL, 'g')$$);
CALL fails('22004', $$SELECT namecheck_grant('x', NULL)$$);
CALL fails('22004', $$SELECT namecheck_grant('x', 'g', NULL)$$);
CALL fails('22023', $$SELECT namecheck_grant('', 'g')$$);
CALL fails('22023', $$SELECT namecheck_grant('x', '')$$);
CALL fails('22023', $$SELECT namecheck_grant('x', 'g', scope => '{"org": 1}')$$);
CALL fails('22001', $$SELECT namecheck_grant(repeat('x', 1001), 'g')$$);
CALL fails('22001', $$SELECT namecheck_grant(noise(20000) || '*', 'g')$$);
CALL fails('42704', $$SELECT namecheck_grant('x', 'g', 'nowhere')$$);
BEGIN READ ONLY;
CALL fails('25006', $$SELECT namecheck_grant('x', 'g')$$);
COMMIT;

-- The same life in each kind of table.  The last scope is another, where there are several.
\i sql/include/schemas.sql
\i sql/include/verdicts_of_sources.sql
CREATE FUNCTION life(s sources) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM namecheck_reserve('{kim, sys*}', s.ns), namecheck_grant('kim', 'g', s.ns, s.scopes -> 0),
            namecheck_grant('sys*x', 'g', s.ns, s.scopes -> 0);
    RETURN concat_ws(' ', verdict_in(s, 'kim'), verdict_in(s, 'kim', holder => 'g'),
        verdict_in(s, 'sysx', holder => 'g'), verdict_in(s, 'sysy', holder => 'g'),
        CASE WHEN jsonb_array_length(s.scopes) > 1 THEN
            verdict(s.tab, 'kim', NULL, 'g', s.scopes -> -1, s.ns, s.col) || ' ' ||
            verdict(s.tab, 'sysx', NULL, 'g', s.scopes -> -1, s.ns, s.col) END);
END $$;
SELECT life(s), count(*), CASE WHEN count(*) < 9 THEN array_agg(ns) END FROM sources s GROUP BY 1 ORDER BY 2 DESC, 1;

-- Scopes compare as the index compares them.
SELECT ns, scope, verdict(tab, 'kim', NULL, 'g', scope, ns), verdict(tab, 'sysx', NULL, 'g', scope, ns) AS wildcard
FROM sources, jsonb_array_elements(scopes) scope WHERE ns IN ('loose_scope', 'mastodon');

-- A name that the index leaves out cannot be granted, by a wildcard either.
CALL fails('22023', $$SELECT namecheck_grant('boss', 'g', 'name_predicate')$$);
SELECT namecheck_reserve('{boss}', 'name_predicate'), namecheck_grant('b*', 'g', 'name_predicate');
SELECT verdict('name_predicate', 'boss', holder => 'g', ns => 'name_predicate');

-- Taking a name by a grant ends its cool-down, so the new row can return to it.
CREATE TABLE stars (id int PRIMARY KEY, name text UNIQUE);
INSERT INTO stars VALUES (1, 'star'), (2, 'two');
SELECT namecheck_watch('stars', 'name', 'stars'), namecheck_set_option('cooldown', '1 day', 'stars');
UPDATE stars SET name = 'one' WHERE id = 1;
SELECT namecheck_grant('star', 'g', 'stars');
SET namecheck.holder = 'g';
UPDATE stars SET name = 'star' WHERE id = 2;
RESET namecheck.holder;
UPDATE stars SET name = 'deux' WHERE id = 2;
SELECT row_key FROM namecheck_kept_names WHERE name = 'star';
UPDATE stars SET name = 'star' WHERE id = 2;
\i sql/include/cleanup.sql
