-- Unless "exclusive" is off, a name can be in only one of a namespace's tables.
\i sql/include/setup.sql
\i sql/include/verdicts.sql
CREATE EXTENSION citext SCHEMA app;
CREATE TABLE users (id serial PRIMARY KEY, name varchar(30), note text, gone boolean DEFAULT false);
CREATE UNIQUE INDEX users_lower ON users (lower(name)) WHERE NOT gone;
CREATE TABLE orgs (name text CONSTRAINT orgs_exact UNIQUE);
INSERT INTO users (name) VALUES ('ann'), ('both');
INSERT INTO orgs VALUES ('acme'), ('both');
SELECT namecheck_watch('users', 'name'), namecheck_watch('orgs', 'name');

-- Each table compares names in its own way, for a write as for a check.
CALL fails('22023', $$SELECT namecheck_set_option('exclusive', 'maybe')$$);
SELECT n, verdict('users', n) AS users, verdict('orgs', n) AS orgs FROM unnest('{ann, ANN, acme, ACME}'::text[]) n;
CREATE UNIQUE INDEX orgs_lower ON orgs (lower(name));

CREATE TABLE teams (name citext UNIQUE) PARTITION BY HASH (name);
CREATE TABLE teams_0 PARTITION OF teams FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE teams_1 PARTITION OF teams FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE bots (name text UNIQUE);
SELECT namecheck_watch('bots', 'name', fold => 'lower', counting => true), namecheck_watch('teams', 'name');
INSERT INTO teams VALUES ('Red');
INSERT INTO bots VALUES ('hal');

-- With no filter yet, and with one
CREATE VIEW everywhere AS
SELECT n, verdict('users', n) AS users, verdict('orgs', n) AS orgs, verdict('teams', n) AS teams,
       verdict('bots', n, fold => 'lower') AS bots, verdict('users', n, 'ann') AS rename
FROM unnest('{ANN, Acme, red, HAL, nobody}'::text[]) n;
TABLE everywhere;
SELECT namecheck_rebuild() > 0 AS built;
TABLE everywhere;
CALL fails('23505', $$INSERT INTO users (name) VALUES ('acme')$$);
SELECT outcome(statement) FROM unnest(ARRAY[
    $$INSERT INTO users (name) VALUES ('one'), ('acme')$$,
    $$INSERT INTO users (name) VALUES ('acme') ON CONFLICT DO NOTHING$$,
    $$MERGE INTO users USING (SELECT) s ON name = 'ann' WHEN MATCHED THEN UPDATE SET name = 'acme'$$,
    $$INSERT INTO teams_0 SELECT 'acme' WHERE satisfies_hash_partition('teams'::regclass, 2, 0, 'acme'::citext);
      INSERT INTO teams_1 VALUES ('acme')$$,
    $$WITH w AS (INSERT INTO orgs VALUES ('new')) INSERT INTO users (name) VALUES ('new')$$,
    $$INSERT INTO orgs VALUES ('new'); INSERT INTO users (name) VALUES ('new')$$]) statement;

-- Names that were in both stay, and their rows can be updated.
UPDATE users SET note = 'still here' WHERE name = 'both';
SELECT verdict('users', 'BOTH', 'both'), verdict('orgs', 'Both', 'both');

-- That holds for a row which changes partition too.
CREATE TABLE old_users (name text UNIQUE);
CREATE TABLE zoned (name text, zone int) PARTITION BY LIST (zone);
CREATE TABLE zoned_1 PARTITION OF zoned FOR VALUES IN (1);
CREATE TABLE zoned_2 PARTITION OF zoned FOR VALUES IN (2);
CREATE INDEX zoned_name ON zoned (name);
INSERT INTO old_users VALUES ('both'), ('single');
INSERT INTO zoned VALUES ('both', 1);
SELECT namecheck_watch('old_users', 'name', 'zoned'), namecheck_watch('zoned', 'name', 'zoned', 'zoned_name');
SELECT outcome('UPDATE zoned SET zone = 2') AS moved, outcome($$UPDATE zoned SET zone = 2, name = 'single'$$) AS renamed;

-- A name can move to another table, once it has left the first.
SELECT outcome($$WITH d AS (DELETE FROM orgs WHERE name = 'acme' RETURNING name)
                 INSERT INTO users (name) TABLE d$$) AS moved;
UPDATE users SET gone = true WHERE name = 'ann';
INSERT INTO orgs VALUES ('ann');
SELECT outcome($$UPDATE users SET gone = false WHERE name = 'ann'$$) AS undeleted,
       outcome($$INSERT INTO users (name, gone) VALUES ('acme', true)$$) AS outside_the_index;
BEGIN;
SAVEPOINT s;
INSERT INTO orgs VALUES ('undone');
ROLLBACK TO s;
INSERT INTO users (name) VALUES ('undone');
COMMIT;

-- Holds and cool-downs reach every table.
SELECT available, namecheck_set_option('cooldown', '1 day') FROM username_hold('Kept', 'k');
UPDATE orgs SET name = 'acme2' WHERE name = 'acme';
SELECT t, verdict(t, 'kept'), verdict(t, 'kept', holder => 'k') AS holder, verdict(t, 'acme') AS given_up
FROM unnest('{users, orgs, teams, bots}'::regclass[]) t;
SELECT verdict('orgs', 'acme', 'acme2');

-- A load is let through.  Even so, a hold does not put its name in a second table.
SET namecheck.enforce = off;
INSERT INTO orgs VALUES ('kept'), ('hal');
RESET namecheck.enforce;
SELECT verdict('users', 'kept', holder => 'k');

-- A migration that makes the keys differ lets no name in.
BEGIN;
SELECT namecheck_unwatch('teams', 'name'), namecheck_unwatch('bots', 'name');
DROP INDEX orgs_lower;
SELECT verdict('users', 'acme2'), verdict('users', 'ACME2') AS other_case;
CREATE UNIQUE INDEX ON orgs (lower(name));
SELECT verdict('orgs', 'undone');
ROLLBACK;

SELECT namecheck_set_option('exclusive', 'off');
SELECT outcome($$INSERT INTO users (name) VALUES ('acme2')$$);

-- Scope columns go by name, in any order.
CREATE TABLE people (tenant int, site text, name text, UNIQUE (tenant, site, name));
CREATE TABLE rooms (name text, site text, tenant int, UNIQUE (name, site, tenant));
SELECT namecheck_watch('people', 'name', 'scoped'), namecheck_watch('rooms', 'name', 'scoped'),
       namecheck_rebuild('scoped');
INSERT INTO people VALUES (1, 'a', 'lobby');
SELECT scope, verdict('rooms', 'lobby', scope => scope, ns => 'scoped'),
       verdict('rooms', 'Lobby', scope => scope, ns => 'scoped') AS other_case
FROM unnest(ARRAY['{"tenant": 1, "site": "a"}', '{"tenant": 2, "site": "a"}', '{"tenant": 1, "site": "b"}']::jsonb[]) scope;
INSERT INTO rooms VALUES ('lobby', 'a', 2);
SELECT outcome('UPDATE rooms SET tenant = 1');

-- Scopes need not be alike.  Where a row has no such column, a name in any scope counts.
CREATE TABLE labels (tenant text, name text, UNIQUE (tenant, name));
CREATE TABLE globals (name text UNIQUE);
SELECT namecheck_watch('labels', 'name', 'scoped'), namecheck_watch('globals', 'name', 'scoped'),
       namecheck_rebuild('scoped') > 0 AS built;
INSERT INTO labels VALUES ('7', 'Zoë'), ('none', 'Åke');
INSERT INTO globals VALUES ('Émile');
SELECT statement, outcome(statement) FROM unnest(ARRAY[
    $$INSERT INTO people VALUES (7, 'a', 'Zoë')$$,
    $$INSERT INTO people VALUES (8, 'a', 'Zoë')$$,
    $$INSERT INTO people VALUES (8, 'a', 'Émile')$$,
    $$INSERT INTO labels VALUES ('1', 'lobby')$$,
    $$INSERT INTO labels VALUES ('3', 'lobby')$$,
    $$INSERT INTO labels VALUES ('no number', 'lobby')$$,
    $$INSERT INTO globals VALUES ('lobby')$$,
    $$INSERT INTO globals VALUES ('Åke')$$,
    $$INSERT INTO globals VALUES ('nobody')$$]) statement;

-- A row's scope counts even if its own index leaves that column out.
CREATE TABLE loose (tenant text, name text UNIQUE);
SELECT namecheck_watch('loose', 'name', 'scoped'), namecheck_rebuild('scoped') > 0 AS built;
INSERT INTO loose VALUES ('8', 'Zoë');
SELECT outcome($$UPDATE loose SET tenant = '7'$$) AS taken_there, outcome($$UPDATE loose SET tenant = '9'$$) AS free_there;

-- Another column of the same table is asked too, but one row may have a name in both.
CREATE TABLE aliased (id serial PRIMARY KEY, name text UNIQUE, alias text UNIQUE);
INSERT INTO aliased (name, alias) VALUES ('Zoë', 'zed'), ('twin', NULL), (NULL, 'twin');
SELECT namecheck_watch('aliased', 'name', 'aliased'), namecheck_watch('aliased', 'alias', 'aliased'),
       namecheck_set_option('cooldown', '1 day', 'aliased'), namecheck_rebuild('aliased') > 0 AS built;
SELECT statement, outcome(statement) FROM unnest(ARRAY[
    $$INSERT INTO aliased (alias) VALUES ('Zoë')$$,
    $$INSERT INTO aliased (name) VALUES ('zed')$$,
    $$INSERT INTO aliased (name, alias) VALUES ('a', 'b'), ('b', 'c')$$,
    $$UPDATE aliased SET alias = 'Zoë' WHERE id = 2$$,
    $$INSERT INTO aliased (name, alias) VALUES ('same', 'same')$$,
    $$UPDATE aliased SET alias = name WHERE id = 1$$,
    $$UPDATE aliased SET alias = name, name = alias WHERE id = 1$$,
    $$UPDATE aliased SET name = 'new' WHERE id = 1; UPDATE aliased SET alias = 'Zoë' WHERE id = 1$$,
    $$UPDATE aliased SET id = -id$$]) statement;

-- A check of a row's own name in the other column agrees.
SELECT verdict('aliased', 'zed', 'Zoë', ns => 'aliased') AS own_row,
       verdict('aliased', 'zed', 'twin', ns => 'aliased') AS other_row,
       verdict('aliased', 'twin', 'Zoë', ns => 'aliased') AS in_other_rows;
\i sql/include/cleanup.sql
