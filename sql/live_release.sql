-- namecheck_release ends all that keeps a name.
\i sql/include/setup.sql
\i sql/include/verdicts.sql
CREATE TABLE users (id int PRIMARY KEY DEFAULT 0, name text);
CREATE UNIQUE INDEX users_name ON users (lower(name));
CREATE INDEX ON users (username_lookalike_key(name));
INSERT INTO users VALUES (1, 'Ivan'), (2, 'gone'), (3, 'brand'), (4, 'Zoë');
SELECT namecheck_watch('users', 'name'), namecheck_set_option('cooldown', '1 day'),
       namecheck_set_option('lookalikes', 'on'), namecheck_reserve('{acme, sys_*}'), namecheck_rebuild();
SELECT namecheck_release('nothing');

UPDATE users SET name = 'john' WHERE id = 1;
DELETE FROM users WHERE id = 2;
SELECT namecheck_grant('Ivan', 'a'), namecheck_grant('IVAN', 'b'), namecheck_grant('acme', 'a'),
       namecheck_grant('sys_*', 'a'), available FROM username_hold('Mill', 'h');

-- Neither a look-alike nor a name that a wildcard matches is the name.
SELECT n, namecheck_release(n) FROM unnest('{lvan, M1ll, sys_1}'::text[]) n;
SELECT n, namecheck_release(n) AS ended, namecheck_release(n) AS again
FROM unnest(ARRAY['ivan', 'GONE', E' mill\r\n', 'acme', 'SYS_*']) n;
TABLE kept;
SELECT n, replace(verdict('users', n, holder => 'a'), 'free', 'available') AS verdict
FROM unnest('{Ivan, lvan, gone, Mill, acme, sys_1, john}'::text[]) n;

-- An impersonator keeps no right of return, even if one statement renames and releases.
CREATE FUNCTION after(statements text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statements;
    RAISE SQLSTATE 'UNDO0' USING MESSAGE = (username_check('brand')).reason;
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN SQLERRM;
END $$;
SELECT after($$UPDATE users SET name = 'user_3' WHERE id = 3; SELECT namecheck_release('brand')$$) AS in_turn,
       after($$UPDATE users SET name = 'user_3' WHERE id = 3 RETURNING namecheck_release('brand')$$) AS at_once,
       after($$SELECT namecheck_release('brand'); UPDATE users SET name = 'user_3' WHERE id = 3$$) AS too_early;
BEGIN;
UPDATE users SET name = 'user_3' WHERE id = 3;
SELECT namecheck_release('brand'), namecheck_grant('brand', 'victim');
COMMIT;
SELECT verdict('users', 'brand', 'user_3') AS impersonator, verdict('users', 'brand', holder => 'victim') AS victim,
       namecheck_release('brand');

-- Erasing a person leaves no row, not even an expired one, also after the account is deleted.
UPDATE users SET name = 'Zoé2' WHERE id = 4;
SELECT namecheck_set_option('cooldown', '200 ms');
UPDATE users SET name = 'Zoé3' WHERE id = 4;
CALL await_expiry();
SELECT name, namecheck_release(name, namespace, scope) FROM namecheck_kept_names WHERE row_key = '{"id": 4}';
SELECT count(*) FROM namecheck_data.namecheck_hold WHERE kind <> 'n';
SELECT namecheck_set_option('cooldown', '1 day');
UPDATE users SET name = 'Zoé4' WHERE id = 4;
DELETE FROM users WHERE id = 4;
SELECT count(namecheck_release(name, namespace, scope)) FROM namecheck_kept_names WHERE row_key = '{"id": 4}';
SELECT count(*) FROM namecheck_data.namecheck_hold WHERE kind <> 'n';

-- A release is for one scope.  What a migration has left with no valid scope can be released too.
CREATE TABLE members (tenant int, org int, name text, CONSTRAINT members_name UNIQUE (tenant, name));
SELECT namecheck_watch('members', 'name', 'members');
SELECT namecheck_grant(n, 'g', 'members', jsonb_build_object('tenant', t)) FROM unnest('{ann, bob}'::text[]) n, generate_series(1, 2) t;
SELECT namecheck_release('ann', 'members', '{"tenant": "1"}') AS ended, namecheck_release('ann', 'members', '{"tenant": 3}') AS other;
CALL fails('22023', $$SELECT namecheck_release('ann', 'members')$$);
ALTER TABLE members DROP CONSTRAINT members_name, ADD UNIQUE (org, name);
SELECT namecheck_release('ann', 'members', '{"org": 7}') AS in_any_scope;
SELECT name, scope, namecheck_release(name, namespace, scope) FROM namecheck_kept_names ORDER BY 1, 2;
SELECT count(*) FROM namecheck_data.namecheck_hold WHERE kind <> 'n';

-- So can a cool-down of which only the skeleton is left, as the row took the name back in another case.
CREATE TABLE cased (name text);
CREATE UNIQUE INDEX ON cased (lower(name));
CREATE INDEX ON cased (username_skeleton(name, '._-'));
INSERT INTO cased VALUES ('Ivan');
SELECT namecheck_watch('cased', 'name', 'cased'), namecheck_set_option('cooldown', '1 day', 'cased'),
       namecheck_set_option('lookalikes', 'on', 'cased');
UPDATE cased SET name = 'john';
UPDATE cased SET name = 'ivan';
SELECT name, namecheck_release(name, namespace) FROM namecheck_kept_names ORDER BY 1;

-- Beside a table with no scope, a grant, a write and a release leave other scopes' grants in force.
CREATE TABLE tenants (name text UNIQUE);
SELECT namecheck_watch('tenants', 'name', 'members'), namecheck_reserve('{boss}', 'members');
SELECT count(namecheck_grant('boss', 'g', 'members', jsonb_build_object('org', o))) FROM generate_series(1, 3) o;
CALL as_holder('g', $$INSERT INTO members (org, name) VALUES (1, 'boss')$$);
SELECT namecheck_release('boss', 'members', '{"org": 2}');
SELECT name, scope FROM namecheck_kept_names WHERE kind = 'grant';
CALL as_holder('g', $$INSERT INTO members (org, name) VALUES (3, 'boss')$$);
DROP TABLE tenants;

-- What is left can be released when no table is watched.
SELECT namecheck_grant('left', 'g'), namecheck_unwatch('users', 'name');
SELECT namecheck_release('left');

-- Bad arguments
CALL fails('22004', $$SELECT namecheck_release(NULL)$$);
CALL fails('22004', $$SELECT namecheck_release('x', NULL)$$);
CALL fails('22023', $$SELECT namecheck_release('x', 'members', '[]')$$);
CALL fails('42704', $$SELECT namecheck_release('x', 'nowhere')$$);
SELECT namecheck_release(n, 'members', '{"org": 1}') FROM unnest(ARRAY['', '*', noise(20000), noise(20000) || '*']) n;
BEGIN READ ONLY;
CALL fails('25006', $$SELECT namecheck_release('x')$$);
COMMIT;
CREATE ROLE regress_namecheck_writer;
GRANT USAGE ON SCHEMA app TO regress_namecheck_writer;
GRANT ALL ON members TO regress_namecheck_writer;
SET ROLE regress_namecheck_writer;
\set VERBOSITY sqlstate
SELECT namecheck_release('x', 'members', '{"org": 1}');
RESET ROLE;
DROP OWNED BY regress_namecheck_writer;
DROP ROLE regress_namecheck_writer;
\i sql/include/cleanup.sql
