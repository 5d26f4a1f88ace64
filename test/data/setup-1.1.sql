-- Uses all that release 1.1 has.  A superuser runs it under that release's
-- library, with the roles alice, bob and eve.  dump-1.1.sql is its result.

GRANT CREATE ON SCHEMA public TO alice, bob, eve;
SET ROLE alice;
CREATE EXTENSION namecheck VERSION '1.1';

-- The names that Namecheck::Holds expects
CREATE TABLE users (id int PRIMARY KEY, name text);
CREATE UNIQUE INDEX ON users (lower(name));
CREATE INDEX ON users (username_skeleton(name, '._-'));
CREATE TABLE orgs (name text PRIMARY KEY) PARTITION BY HASH (name);
CREATE TABLE orgs_0 PARTITION OF orgs FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE orgs_1 PARTITION OF orgs FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE INDEX ON orgs (username_skeleton(name, '._-'));
INSERT INTO users VALUES (1, 'former'), (2, 'deleted'), (3, 'other');
INSERT INTO orgs VALUES ('acme');
SELECT namecheck_watch('users', 'name'), namecheck_watch('orgs', 'name', fold => 'lower');
SELECT namecheck_set_option('exclusive', 'on'), namecheck_set_option('lookalikes', 'on'),
       namecheck_set_option('cooldown', '1 day'), namecheck_set_option('pattern', '\D.*');
SELECT namecheck_reserve('{admin, sys*}'), namecheck_block('{toad}');
SELECT username_hold('held', 'h'), namecheck_grant('admin', 'g'), namecheck_grant('sys*', 'g');
UPDATE users SET name = 'renamed' WHERE id = 1;
DELETE FROM users WHERE id = 2;

-- A scope, and names beyond ASCII
CREATE TABLE players (id int PRIMARY KEY, realm int, name text, UNIQUE (realm, name));
SELECT namecheck_watch('players', 'name', 'game'), namecheck_set_option('cooldown', '1 day', 'game');
INSERT INTO players VALUES (1, 1, 'zoë');
UPDATE players SET name = 'chloé';
SELECT username_hold('علی', 'ключ', namespace => 'game', scope => '{"realm": 1}');

-- Two roles' tables, and a third's that "owners" leaves out
CREATE TABLE shops (name text UNIQUE);
SELECT namecheck_watch('shops', 'name', 'shared'), namecheck_set_rules('shared');
SET ROLE bob;
CREATE TABLE blogs (name text UNIQUE);
INSERT INTO blogs VALUES ('bobs');
GRANT SELECT ON blogs TO alice;
SELECT namecheck_watch('blogs', 'name', 'shared');
SET ROLE eve;
CREATE TABLE decoys (name text UNIQUE);
INSERT INTO decoys VALUES ('eves');
SELECT namecheck_watch('decoys', 'name', 'shared');
RESET ROLE;
SELECT namecheck_set_option('owners', 'alice, bob', 'shared');

UPDATE namecheck_hold SET expires_at = '2999-01-01 UTC' WHERE isfinite(expires_at);
