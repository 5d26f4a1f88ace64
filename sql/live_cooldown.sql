-- A name that a row gives up is kept from everyone but that row.
\i sql/include/setup.sql
\i sql/include/verdicts.sql
CREATE TABLE users (id serial PRIMARY KEY, name text, gone boolean NOT NULL DEFAULT false);
CREATE UNIQUE INDEX ON users (lower(name)) WHERE NOT gone;
INSERT INTO users (name) VALUES ('ann'), ('bob'), ('cat'), ('dan'), ('eve'), ('early'), ('brand');
SELECT namecheck_watch('users', 'name'), namecheck_rebuild();
UPDATE users SET name = 'late' WHERE name = 'early';

CALL fails('22023', $$SELECT namecheck_set_option('cool_down', '1 day')$$);
CALL fails('22023', $$SELECT namecheck_set_option('cooldown', 'soon')$$);
CALL fails('22023', $$SELECT namecheck_set_option('cooldown', '0 days')$$);
CALL fails('22023', $$SELECT namecheck_set_option('cooldown', '30')$$);
CALL fails('22023', $$SELECT namecheck_set_option('cooldown', ' 1.5 ')$$);
CALL fails('22023', $$SELECT namecheck_set_option('cooldown', '-1 day')$$);
CALL fails('22023', $$SELECT namecheck_set_option('cooldown', '101 years')$$);
SELECT namecheck_set_option('cooldown', '30 days'), namecheck_rebuild();
SELECT * FROM verdicts('users', '{early, nobody}');

-- A rename, and another; a plain UPDATE takes either name back.
UPDATE users SET name = 'anna' WHERE name = 'ann';
UPDATE users SET name = 'annie' WHERE name = 'anna';
SELECT n, verdict('users', n) AS newcomer, verdict('users', n, 'bob') AS other_row,
       verdict('users', n, 'annie') AS own_row, (username_check(n, current_name => n)).reason AS pretender
FROM unnest('{ann, ANN, anna}'::text[]) n;
SELECT round(extract(epoch FROM (username_explain('ann') ->> 'until')::timestamptz - now()) / 86400) AS days;
UPDATE users SET name = 'Ann' WHERE name = 'annie';
SELECT * FROM verdicts('users', '{ann, anna, annie}');
TABLE kept;

-- No rename: a change of case or of another column, or one that is rolled back.
UPDATE users SET name = 'BOB' WHERE name = 'bob';
UPDATE users SET id = id, name = name;
BEGIN;
SAVEPOINT s;
UPDATE users SET name = 'bobby' WHERE name = 'BOB';
SELECT verdict('users', 'bob');
ROLLBACK TO s;
COMMIT;
SELECT cooldowns, verdict('users', 'bob') FROM kept;

-- A soft delete can be undone.  Purging the row later adds nothing.
UPDATE users SET gone = true WHERE name = 'cat';
SELECT verdict('users', 'cat'), outcome($$UPDATE users SET gone = false WHERE name = 'cat'$$) AS undo;
INSERT INTO users (name, gone) VALUES ('cat', true);
SELECT outcome($$UPDATE users SET gone = false WHERE name = 'cat' AND id <> 3$$) AS namesake;
DELETE FROM users WHERE gone;
TABLE kept;

-- A deleted row's name is nobody's, and so is its key.  A null gives a name up too.
DELETE FROM users WHERE name = 'dan';
INSERT INTO users VALUES (4, 'heir');
UPDATE users SET name = NULL WHERE name = 'eve';
SELECT verdict('users', 'dan'), verdict('users', 'dan', 'heir') AS same_id, verdict('users', 'eve'),
       outcome($$UPDATE users SET name = 'eve' WHERE id = 5$$) AS own_row;

-- Nor does the key bring the names that the row had before.
INSERT INTO users VALUES (3, 'next'), (100, 'first');
UPDATE users SET name = 'second' WHERE id = 100;
DELETE FROM users WHERE id = 100;
INSERT INTO users VALUES (100, 'third');
SELECT verdict('users', 'first', 'third') AS renamed, verdict('users', 'cat', 'next') AS purged;

-- Other ways to give a name up
INSERT INTO users (name) VALUES ('upserted'), ('merged'), ('purged'), ('loaded'), ('replayed');
INSERT INTO users (name) VALUES ('upserted') ON CONFLICT (lower(name)) WHERE NOT gone DO UPDATE SET name = 'u2';
MERGE INTO users USING (VALUES ('merged'), ('purged')) v (n) ON name = n
WHEN MATCHED AND n = 'merged' THEN UPDATE SET name = 'm2' WHEN MATCHED THEN DELETE;
SET namecheck.enforce = off;
DELETE FROM users WHERE name = 'loaded';
RESET namecheck.enforce;
SET session_replication_role = replica;
DELETE FROM users WHERE name = 'replayed';
RESET session_replication_role;
SELECT * FROM verdicts('users', '{upserted, merged, purged, loaded, replayed}');

-- Suggestions pass over them.
SELECT suggestions('ann') AS offered \gset
INSERT INTO users (name) SELECT unnest(:'offered'::text[]);
DELETE FROM users WHERE name = ANY (:'offered');
SELECT suggestions('ann') && :'offered' AS cooling_are_offered, verdict('users', n), count(*)
FROM unnest(suggestions('ann')) n GROUP BY 1, 2;

-- It ends, and a reservation does not end with it.
SELECT namecheck_reserve('{brand}'), namecheck_set_option('cooldown', '1 ms');
DELETE FROM users WHERE name IN ('brand', 'late');
CALL await_expiry();
SELECT * FROM verdicts('users', '{brand, late, dan}');

-- With the option off none starts, and those that run go on.  TRUNCATE starts none.
SELECT namecheck_set_option('cooldown', NULL);
DELETE FROM users WHERE name = 'heir';
SELECT verdict('users', 'heir'), verdict('users', 'anna') AS newcomer, verdict('users', 'anna', 'Ann') AS own_row;
SELECT namecheck_set_option('cooldown', '1 day');
TRUNCATE users;
SELECT verdict('users', 'bob');

-- Rows may swap names in one statement.  Where case counts, changing it gives the old spelling up.
CREATE TABLE pairs (id int PRIMARY KEY, name text UNIQUE DEFERRABLE);
ALTER TABLE pairs ALTER id ADD GENERATED BY DEFAULT AS IDENTITY (START 10);
INSERT INTO pairs VALUES (1, 'left'), (2, 'right'), (3, 'Case');
SELECT namecheck_watch('pairs', 'name', 'pairs'), namecheck_set_option('cooldown', '1 day', 'pairs');
UPDATE pairs SET name = CASE id WHEN 1 THEN 'right' WHEN 2 THEN 'left' ELSE 'case' END;
SELECT * FROM verdicts('pairs', '{left, right, Case}', ns => 'pairs');
SELECT count(*) FROM namecheck_data.namecheck_hold WHERE namespace = 'pairs';

-- Rows that move to other partitions, many in one statement, each keep their own.
CREATE TABLE spread (name text PRIMARY KEY) PARTITION BY HASH (name);
CREATE TABLE spread_0 PARTITION OF spread FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE spread_1 PARTITION OF spread FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO spread SELECT 'old' || i FROM generate_series(1, 20) i;
SELECT namecheck_watch('spread', 'name', 'spread'), namecheck_set_option('cooldown', '1 day', 'spread');
UPDATE spread SET name = replace(name, 'old', 'mid');
UPDATE spread SET name = replace(name, 'mid', 'new');
UPDATE spread SET name = upper(name);
SELECT verdict('spread', 'old' || i, ns => 'spread') AS newcomer,
       verdict('spread', 'old' || i, 'NEW' || i, ns => 'spread') AS own_row,
       verdict('spread', 'old' || i, 'NEW' || i % 20 + 1, ns => 'spread') AS other_row,
       verdict('spread', 'new' || i, ns => 'spread') AS other_case, count(*)
FROM generate_series(1, 20) i GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4;

-- A row that is known by its name keeps them through a rename while the option is off.
CREATE TABLE keyless (name text UNIQUE);
INSERT INTO keyless VALUES ('one');
SELECT namecheck_watch('keyless', 'name', 'keyless'), namecheck_set_option('cooldown', '1 day', 'keyless');
UPDATE keyless SET name = 'two';
SELECT namecheck_set_option('cooldown', NULL, 'keyless');
UPDATE keyless SET name = 'three';
INSERT INTO keyless VALUES ('two');
SELECT verdict('keyless', 'one', 'three', ns => 'keyless') AS own_row,
       verdict('keyless', 'one', 'two', ns => 'keyless') AS successor;

-- A move to another scope gives the name up in the first.
CREATE TABLE regional (id serial, region text, name text, PRIMARY KEY (id, region), UNIQUE (region, name))
    PARTITION BY LIST (region);
CREATE TABLE regional_eu PARTITION OF regional FOR VALUES IN ('eu');
CREATE TABLE regional_us (name text, region text NOT NULL, id int NOT NULL);
ALTER TABLE regional ATTACH PARTITION regional_us FOR VALUES IN ('us');
INSERT INTO regional (region, name) VALUES ('eu', 'mover');
SELECT namecheck_watch('regional', 'name', 'regional'), namecheck_set_option('cooldown', '1 day', 'regional');
UPDATE regional SET region = 'us';
SELECT verdict('regional', 'mover', scope => '{"region": "eu"}', ns => 'regional'),
       outcome($$UPDATE regional SET region = 'eu'$$) AS back;

-- A move that a trigger drops on the way is not finished by the next INSERT.
CREATE FUNCTION drop_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER drop_row BEFORE INSERT ON regional_eu FOR EACH ROW EXECUTE FUNCTION drop_row();
BEGIN;
UPDATE regional SET region = 'eu';
INSERT INTO regional (region, name) VALUES ('us', 'mover');
ROLLBACK;

-- The same life in each kind of table
\i sql/include/schemas.sql
\i sql/include/verdicts_of_sources.sql
CREATE FUNCTION life(s sources) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    seen text;
BEGIN
    PERFORM namecheck_set_option('cooldown', '1 day', s.ns), namecheck_rebuild(s.ns);
    CALL write_in(s, 'amy');
    CALL write_in(s, 'joe');
    CALL write_in(s, 'kim', 'amy');
    CALL write_in(s, 'zed', 'kim');
    seen := concat_ws(' ', verdict_in(s, 'amy'), verdict_in(s, 'amy', 'joe'), verdict_in(s, 'amy', 'zed'));
    EXECUTE format('DELETE FROM %s', s.tab);
    RETURN concat_ws(' ', seen, verdict_in(s, 'zed'), verdict_in(s, 'sue'));
END $$;
SELECT life(s), count(*), CASE WHEN count(*) < 9 THEN array_agg(ns) END FROM sources s GROUP BY 1 ORDER BY 2 DESC, 1;

-- A counting filter has forgotten the deleted name by now.
SELECT verdict('counted', 'zed', ns => 'counted');
\i sql/include/cleanup.sql
