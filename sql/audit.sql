-- namecheck_audit(): names that would be refused today, and names that look alike.
\i sql/include/setup.sql
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS citext SCHEMA app;
RESET client_min_messages;
CREATE FUNCTION audit(ns text DEFAULT 'default')
RETURNS TABLE (table_name regclass, name text, reason text, detail jsonb) LANGUAGE sql AS $$
    SELECT table_name, name, reason, detail - '{column,other_column,message}'::text[] FROM namecheck_audit(ns)
    ORDER BY reason COLLATE "C", name COLLATE "C", detail::text COLLATE "C"
$$;

CALL fails('42704', 'SELECT namecheck_audit()');
CALL fails('22004', 'SELECT namecheck_audit(NULL)');

-- Pairs need no option and no index.  Rows that the index leaves out make none.
CREATE TABLE users (name text, deleted boolean DEFAULT false);
CREATE UNIQUE INDEX ON users (name) WHERE NOT deleted;
SELECT namecheck_watch('users', 'name');
SELECT * FROM audit();
INSERT INTO users VALUES ('paypal'), ('paypa1'), ('pay.pal'), ('x'), ('admin'), ('1337'), ('bob'), ('b+ob'), (NULL), ('gone');
INSERT INTO users VALUES ('b.o.b', true);
DELETE FROM users WHERE name = 'gone';
INSERT INTO users VALUES ('go.ne');
SELECT * FROM audit();

-- A transaction that is rolled back previews a change.  Each name has its first reason.
BEGIN;
SELECT namecheck_set_rules(separators => '+'), namecheck_reserve('{admin,bob}'),
       namecheck_set_option('pattern', '.*\D.*');
ALTER TABLE users ADD CONSTRAINT no_bob CHECK (name NOT IN ('bob', 'x')) NOT VALID;
SELECT * FROM audit();
SELECT reason, detail FROM namecheck_audit() WHERE name IN ('x', 'bob') ORDER BY name, reason;
ROLLBACK;
SELECT count(*) FROM audit();

-- Blocked words, of both kinds.  A reservation comes first, and an allowed word excuses.
BEGIN;
DELETE FROM users;
INSERT INTO users VALUES ('toad'), ('mr.t0ad99'), ('toadstool'), ('mynewt'), ('newtonian'), ('swamp_rat'), ('newt');
SELECT namecheck_block('{toad, "swamp rat"}'), namecheck_block('{newt}', match => 'anywhere'),
       namecheck_allow('{newton}'), namecheck_reserve('{newt}'), namecheck_block('{toadstool}', 'elsewhere');
SELECT * FROM audit();
SELECT detail FROM namecheck_audit() WHERE name = 'toad';
SELECT namecheck_unblock('{toad, newton}');
SELECT * FROM audit();
ROLLBACK;

-- Scopes compare as the index does.  A table with fewer scope columns is in all of them.
CREATE TABLE members (org citext, team int, name text, UNIQUE (org, team, name)) PARTITION BY LIST (team);
CREATE TABLE members_1 (name text, team int, org citext);
ALTER TABLE members ATTACH PARTITION members_1 FOR VALUES IN (1);
CREATE TABLE members_rest PARTITION OF members DEFAULT;
CREATE TABLE bots (team bigint, org citext, name varchar(20), UNIQUE (name, team, org));
CREATE TABLE groups (name text UNIQUE, slug text UNIQUE);
SELECT namecheck_watch(tab::regclass, col::name, 'org')
FROM (VALUES ('members', 'name'), ('bots', 'name'), ('groups', 'name'), ('groups', 'slug')) v (tab, col);
INSERT INTO members VALUES ('acme', 1, 'modern'), ('ACME', 1, 'modem'), ('acme', 2, 'rnodem'), ('other', 1, 'mod.em'),
    (NULL, NULL, 'lumen'), (NULL, NULL, 'Iumen'), ('acme', 1, 'sta.ff'), ('acme', 2, 'st.aff');
INSERT INTO bots VALUES (2, 'Acme', 'rno-dem'), (3, 'acme', 'modem');
INSERT INTO groups VALUES ('staff', 'crew'), ('own name', 'own-name'), ('a.b', 'a-b'), ('cr.ew', 'other');
SELECT * FROM audit('org');

-- A partition's constraint holds for its own rows.
ALTER TABLE members_1 ADD CONSTRAINT no_dots CHECK (name NOT LIKE '%.%') NOT VALID;
SELECT * FROM audit('org') WHERE reason <> 'too_similar';

-- A large group gives one pair for each name, from a sort that spills.
CREATE TABLE crowd (name text UNIQUE);
SELECT namecheck_watch('crowd', 'name', 'crowd');
INSERT INTO crowd SELECT translate(i::bit(15)::text, '01', '1l') FROM generate_series(1, 30000) i;
SET maintenance_work_mem = '1MB';
SET work_mem = '64kB';
SELECT count(*), count(DISTINCT name) AS names, count(DISTINCT detail) AS others FROM namecheck_audit('crowd');
\i sql/include/cleanup.sql
