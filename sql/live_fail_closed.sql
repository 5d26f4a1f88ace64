-- Where a policy cannot be applied, a new name is refused, and nothing else is.
\i sql/include/setup.sql
\i sql/include/verdicts.sql
CREATE TABLE users (id serial PRIMARY KEY, tenant int DEFAULT 1, name text, note text, gone boolean DEFAULT false);
CREATE UNIQUE INDEX users_name ON users (tenant, lower(name)) WHERE NOT gone;
CREATE INDEX users_skeleton ON users (tenant, username_skeleton(name)) WHERE NOT gone;
CREATE TABLE orgs (name text CONSTRAINT orgs_name UNIQUE);
INSERT INTO users (name, gone) VALUES ('Zoë', false), ('left', true);
SELECT namecheck_watch('users', 'name');

-- The SQLSTATE of a statement after a migration.  Both are undone.
CREATE FUNCTION after(migration text, statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE migration;
    EXECUTE statement;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION
    WHEN SQLSTATE 'UNDO0' THEN RETURN 'ok';
    WHEN OTHERS THEN RETURN SQLSTATE;
END $$;
CREATE TABLE migrations (label text, sql text);
INSERT INTO migrations VALUES
    ('no policy', 'DROP INDEX users_name'),
    ('rules alone', $$SELECT namecheck_reserve('{admin}'); DROP INDEX users_name$$),
    ('a hold', $$SELECT username_hold('kept', 'k', scope => '{"tenant": 1}'); DROP INDEX users_name$$),
    ('a released hold', $$SELECT username_hold('kept', 'k', scope => '{"tenant": 1}'),
                                 username_release('kept', 'k', scope => '{"tenant": 1}'); DROP INDEX users_name$$),
    ('cooldown', $$SELECT namecheck_set_option('cooldown', '1 day'); DROP INDEX users_name$$),
    ('lookalikes', $$SELECT namecheck_set_option('lookalikes', 'on'); DROP INDEX users_skeleton$$),
    ('own index', $$SELECT namecheck_watch('orgs', 'name'); DROP INDEX users_name$$),
    ('other index', $$SELECT namecheck_watch('orgs', 'name'); ALTER TABLE orgs DROP CONSTRAINT orgs_name$$),
    ('not exclusive', $$SELECT namecheck_watch('orgs', 'name'), namecheck_set_option('exclusive', 'off');
                        ALTER TABLE orgs DROP CONSTRAINT orgs_name$$),
    ('other column', $$SELECT namecheck_watch('orgs', 'name'); ALTER TABLE orgs DROP name$$),
    ('bad setting', $$INSERT INTO namecheck_data.namecheck_option VALUES ('default', 'cooldown', 'soon')$$);

-- A name that enters a scope or a partial index is new there, if an index is left to tell.
SELECT label, after(sql, $$INSERT INTO users (name) VALUES ('Émile')$$) AS insert,
       after(sql, $$UPDATE users SET name = 'Émile' WHERE id = 1$$) AS rename,
       after(sql, 'UPDATE users SET tenant = 2') AS rescope,
       after(sql, 'UPDATE users SET gone = false') AS undelete
FROM migrations;
SELECT statement, array_agg(DISTINCT after(sql, statement))
FROM migrations, unnest(ARRAY[
    $$UPDATE users SET note = 'x', name = name, id = -id$$,
    'UPDATE users SET gone = true',
    'UPDATE users SET name = NULL',
    'INSERT INTO users (name) VALUES (NULL)',
    'DELETE FROM users',
    $$SET namecheck.enforce = off; INSERT INTO users (name) VALUES ('new')$$,
    $$SET session_replication_role = replica; INSERT INTO users (name) VALUES ('new')$$]) WITH ORDINALITY s (statement, n)
GROUP BY n, statement ORDER BY n;

-- The error has the cure.  A name that is given up meanwhile cools down, in every scope.
SELECT namecheck_set_option('cooldown', '1 day');
DROP INDEX users_name;
CALL fails('55000', $$INSERT INTO users (name) VALUES ('Émile')$$);
DELETE FROM users WHERE name = 'Zoë';
CREATE UNIQUE INDEX users_name ON users (tenant, lower(name));
SELECT n, verdict('users', n, scope => '{"tenant": 1}'), verdict('users', n, scope => '{"tenant": 2}') AS elsewhere
FROM unnest('{Zoë, zoë, Émile}'::text[]) n;

-- A row that moves to another partition keeps its name, even one that is now reserved.
CREATE TABLE zoned (name text, zone int) PARTITION BY LIST (zone);
CREATE TABLE zoned_1 PARTITION OF zoned FOR VALUES IN (1);
CREATE TABLE zoned_2 PARTITION OF zoned FOR VALUES IN (2);
CREATE INDEX zoned_name ON zoned (name);
INSERT INTO zoned VALUES ('ädmin', 1), ('Zoë', 1);
SELECT namecheck_watch('zoned', 'name', 'zoned', 'zoned_name'), namecheck_watch('orgs', 'name', 'zoned'),
       namecheck_reserve('{ädmin}', 'zoned');
SELECT after(sql, 'UPDATE zoned SET zone = 2') AS moved,
       after(sql, $$UPDATE zoned SET zone = 2, name = 'Ädmin' WHERE name = 'Zoë'$$) AS renamed
FROM unnest('{SELECT, DROP INDEX zoned_name, ALTER TABLE orgs DROP CONSTRAINT orgs_name}'::text[]) sql;

-- So it does where there are only rules or lists.  Another row may not copy the name.
SELECT namecheck_unwatch('orgs', 'name', 'zoned'), namecheck_unwatch('zoned', 'name', 'zoned');
SELECT namecheck_watch('zoned', 'name', 'zoned', 'zoned_name');
SELECT after(sql, 'UPDATE zoned SET zone = 2') AS moved,
       after(sql, $$UPDATE zoned SET zone = 2, name = 'Ädmin' WHERE name = 'Zoë'$$) AS renamed,
       after(sql, $$WITH moved AS (UPDATE zoned SET zone = 2 WHERE name = 'ädmin' RETURNING name)
                    INSERT INTO zoned SELECT name, 1 FROM moved$$) AS copied
FROM unnest(ARRAY['SELECT', $$SELECT namecheck_set_rules('zoned')$$]) sql;

-- Reservations cannot be applied without an index whose key does more than fold case.
CREATE TABLE dotted (name text, tenant int DEFAULT 1);
CREATE UNIQUE INDEX dotted_name ON dotted (tenant, replace(name, '.', ''));
SELECT namecheck_watch('dotted', 'name', 'dotted'), namecheck_reserve('{ädmin}', 'dotted');
SELECT sql, after(sql, $$INSERT INTO dotted VALUES ('äd.min')$$) FROM unnest(ARRAY[
    'SELECT',
    'DROP INDEX dotted_name',
    'ALTER TABLE dotted DROP tenant',
    'DROP INDEX dotted_name; ALTER TABLE dotted ADD note text',
    $$DROP INDEX dotted_name; CREATE UNIQUE INDEX ON dotted (replace(name, '.', ''))$$,
    $$DROP INDEX dotted_name; SET namecheck.enforce = off$$,
    'DROP INDEX dotted_name; CREATE UNIQUE INDEX d ON dotted (lower(name)); DROP INDEX d']) sql;
-- The index can also go with something that it uses.
CREATE SCHEMA tools;
CREATE FUNCTION tools.dotless(text) RETURNS text IMMUTABLE RETURN replace($1, '.', '');
CREATE FUNCTION canonical(text) RETURNS text IMMUTABLE RETURN tools.dotless($1);
CREATE DOMAIN tenant_id AS int;
CREATE TABLE built (name text, tenant tenant_id DEFAULT 1);
CREATE UNIQUE INDEX ON built (tenant, canonical(name));
SELECT namecheck_watch('built', 'name', 'built'), namecheck_reserve('{ädmin}', 'built');
SET client_min_messages = warning;
SELECT sql, after(sql, $$INSERT INTO built VALUES ('äd.min')$$) FROM unnest(ARRAY[
    'DROP FUNCTION IF EXISTS absent(absent) CASCADE',
    'DROP FUNCTION canonical CASCADE',
    'DROP ROUTINE tools.dotless CASCADE',
    'DROP SCHEMA tools CASCADE',
    'DROP DOMAIN tenant_id CASCADE',
    'CREATE ROLE regress_tools; ALTER FUNCTION canonical OWNER TO regress_tools; DROP OWNED BY regress_tools CASCADE',
    $$SELECT namecheck_unreserve('{ädmin}', 'built'); DROP FUNCTION canonical CASCADE$$]) sql;
-- The key may have come after the watch.
CREATE TABLE derived (name text CONSTRAINT derived_name UNIQUE);
SELECT namecheck_watch('derived', 'name', 'derived'), namecheck_reserve('{ädmin}', 'derived');
CREATE UNIQUE INDEX ON derived (canonical(name));
ALTER TABLE derived DROP CONSTRAINT derived_name;
SELECT sql, after(sql, $$INSERT INTO derived VALUES ('äd.min')$$)
FROM unnest(ARRAY['SELECT', 'DROP FUNCTION canonical CASCADE']) sql;

-- Nor is a removed reservation a policy that an unreadable trigger must guard.
SELECT namecheck_unwatch('built', 'name', 'built');
CREATE TRIGGER future AFTER INSERT ON built FOR EACH ROW EXECUTE FUNCTION namecheck_trigger('3', 'built', 'name', 'future=on');
SELECT after(sql, $$INSERT INTO built VALUES ('new')$$)
FROM unnest(ARRAY['SELECT', $$SELECT namecheck_unreserve('{ädmin}', 'built')$$]) sql;
DROP TRIGGER future ON built;
DROP SCHEMA tools CASCADE;
RESET client_min_messages;

DROP INDEX CONCURRENTLY dotted_name;
CALL fails('55000', $$INSERT INTO dotted VALUES ('äd.min')$$);
\i sql/include/cleanup.sql
