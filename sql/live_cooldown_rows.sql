-- A row keeps the right to take its name back when its primary key changes.
\i sql/include/setup.sql
\i sql/include/verdicts.sql
CREATE TABLE users (id int PRIMARY KEY, uid uuid NOT NULL DEFAULT gen_random_uuid(), tenant int, name text,
                    UNIQUE (tenant, name));
INSERT INTO users (id, tenant, name) VALUES (1, 1, 'Åke'), (2, 1, 'other'), (3, 2, 'Øle');
SELECT namecheck_watch('users', 'name'), namecheck_set_option('cooldown', '1 day');
UPDATE users SET name = 'first' WHERE id = 1;
UPDATE users SET name = 'Øle' WHERE id = 1;

-- Who may have the name after some statements, which are undone.
CREATE FUNCTION after(statements text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statements;
    RAISE SQLSTATE 'UNDO0' USING MESSAGE = format('%s for its row, %s for another',
        verdict('users', 'Åke', 'Øle', scope => '{"tenant": 1}'),
        verdict('users', 'Åke', 'other', scope => '{"tenant": 1}'));
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN SQLERRM;
END $$;
SELECT after('UPDATE users SET id = id + 10');
SELECT after('UPDATE users SET id = 9 WHERE id = 1; UPDATE users SET id = 1 WHERE id = 2');
SELECT after('ALTER TABLE users ALTER id TYPE bigint');
SELECT after('ALTER TABLE users ALTER id TYPE int USING 3 - id');
SELECT after($$ALTER TABLE users ALTER id TYPE text; UPDATE users SET id = id || 'x'$$);
SELECT after('ALTER TABLE users RENAME id TO "nümber"; UPDATE users SET "nümber" = -"nümber"');
SELECT after('ALTER TABLE users DROP CONSTRAINT users_pkey, ADD PRIMARY KEY (tenant, id);
              ALTER TABLE users RENAME id TO z; UPDATE users SET z = -z');
SELECT after('ALTER TABLE users DROP id; ALTER TABLE users RENAME uid TO id; ALTER TABLE users ADD PRIMARY KEY (id)');
SELECT after('ALTER TABLE users DROP id, ADD n serial PRIMARY KEY');
SELECT after('CREATE UNIQUE INDEX u ON users (uid); ALTER TABLE users DROP CONSTRAINT users_pkey, ADD PRIMARY KEY USING INDEX u;
              UPDATE users SET id = 3 - id');
SELECT after('ALTER TABLE users DROP id');

-- A deleted row's right does not pass to a new row with its key.
SELECT after($$ALTER TABLE users ALTER id TYPE text; DELETE FROM users WHERE id = '1';
               UPDATE users SET id = '1' WHERE id = '2';
               SET LOCAL namecheck.enforce = off; INSERT INTO users (id, tenant, name) VALUES ('7', 1, 'Øle');
               SET LOCAL namecheck.enforce = on$$);

-- current_name finds only a row that the caller could SELECT.
CREATE ROLE regress_namecheck_visitor;
GRANT USAGE ON SCHEMA app TO regress_namecheck_visitor;
GRANT INSERT ON users TO regress_namecheck_visitor;
CREATE FUNCTION visitor_is_told() RETURNS text LANGUAGE sql SET role = regress_namecheck_visitor
RETURN (username_check('Åke', scope => '{"tenant": 1}', current_name => 'Øle')).reason;
SELECT visitor_is_told() AS without_select;
GRANT SELECT ON users TO regress_namecheck_visitor;
SELECT visitor_is_told() AS with_select;
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
CREATE POLICY sign_up ON users FOR INSERT WITH CHECK (true);
CREATE POLICY own ON users FOR SELECT USING (id = 2);
SELECT visitor_is_told() AS hidden_row;
ALTER POLICY own ON users USING (id = 1);
SELECT visitor_is_told() AS visible_row;
DROP OWNED BY regress_namecheck_visitor;
DROP ROLE regress_namecheck_visitor;

-- A deferrable key identifies a row too, even while two rows share a value of it.
CREATE VIEW cooling AS SELECT namespace, name, row_key FROM namecheck_kept_names ORDER BY 1, 2;
CREATE TABLE late (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, name text, gone boolean DEFAULT false);
CREATE UNIQUE INDEX ON late (name) WHERE NOT gone;
INSERT INTO late VALUES (1, 'ann'), (2, 'ben');
SELECT namecheck_watch('late', 'name', 'late'), namecheck_set_option('cooldown', '1 day', 'late');
UPDATE late SET name = name || '2';
UPDATE late SET id = 3 - id;
SELECT * FROM cooling WHERE namespace = 'late';
BEGIN;
UPDATE late SET id = 1 WHERE name = 'ann2';
SELECT verdict('late', 'ann', 'ann2', ns => 'late') AS own, verdict('late', 'ann', 'ben2', ns => 'late') AS other;
UPDATE late SET id = 2 WHERE name = 'ben2';
COMMIT;
SELECT * FROM cooling WHERE namespace = 'late';

-- So two soft-deleted rows with one name stay apart, and a person can be erased by key.
UPDATE late SET gone = true, name = 'deleted';
SELECT outcome($$UPDATE late SET gone = false, name = 'ann' WHERE id = 1$$) AS own,
       outcome($$UPDATE late SET gone = false, name = 'ann' WHERE id = 2$$) AS other;
DELETE FROM late WHERE id = 1;
SELECT sum(namecheck_release(name, namespace)) FROM cooling WHERE namespace = 'late' AND row_key = '{"id": 1}';
SELECT * FROM cooling WHERE namespace = 'late';

-- Equal ids under the partitions' own keys are different rows, each with its own limit.
CREATE TABLE apart (id int, tenant int, name text, UNIQUE (tenant, name)) PARTITION BY LIST (tenant);
CREATE TABLE apart_1 PARTITION OF apart (PRIMARY KEY (id)) FOR VALUES IN (1);
CREATE TABLE apart_2 PARTITION OF apart (PRIMARY KEY (id)) FOR VALUES IN (2);
INSERT INTO apart VALUES (7, 1, 'ann'), (7, 2, 'ben');
SELECT namecheck_watch('apart', 'name', 'apart'), namecheck_set_option('cooldown', '1 day', 'apart'),
       namecheck_set_option('cooldown_limit', '1', 'apart');
UPDATE apart SET name = 'same';
SELECT * FROM cooling WHERE namespace = 'apart';
DELETE FROM apart WHERE tenant = 2;
SELECT username_resolve('ann', 'apart', '{"tenant": 1}'),
       verdict('apart', 'ann', 'same', scope => '{"tenant": 1}', ns => 'apart') AS own;

-- Release 1.1 hashed only such a key.  These are its tuples for renaming ann to ann2.
CREATE TABLE older (id int, tenant int, name text, UNIQUE (tenant, name)) PARTITION BY LIST (tenant);
CREATE TABLE older_1 PARTITION OF older (PRIMARY KEY (id)) FOR VALUES IN (1);
INSERT INTO older VALUES (7, 1, 'ann2'), (8, 1, 'ben');
SELECT namecheck_watch('older', 'name', 'older');
INSERT INTO namecheck_hold (namespace, key, kind, scope, holder)
VALUES ('older', '7980f855ff74d9cd', 'n', 0, NULL),
       ('older', '66db2054281e69b1', 'c', -2941045472847114828, '\x4642214315ebb60c7b2e4702690e17ac');
SELECT verdict('older', 'ann', current, scope => '{"tenant": 1}', ns => 'older') FROM unnest('{ann2, ben}'::text[]) current;
UPDATE older SET id = 9, name = 'ann3' WHERE id = 7;
UPDATE older SET id = 7 WHERE id = 8;
SELECT verdict('older', 'ann', current, scope => '{"tenant": 1}', ns => 'older') FROM unnest('{ann3, ben}'::text[]) current;

-- Under a deferrable key, release 1.1 hashed the name before PostgreSQL 17, as for ann here, and then the key, as for ben.
CREATE TABLE put_off (id int PRIMARY KEY DEFERRABLE, name text UNIQUE);
INSERT INTO put_off VALUES (7, 'ann2'), (8, 'ben2');
SELECT namecheck_watch('put_off', 'name', 'put_off');
INSERT INTO namecheck_hold (namespace, key, kind, scope, holder)
VALUES ('put_off', 'e66890421d42d2b5', 'n', 0, NULL),
       ('put_off', '892bf29bd4120935', 'c', 0, '\x364b0f67c2e7aaa165307d2081bd31e3'),
       ('put_off', 'ae44190a51ffb07d', 'c', 0, '\xd19e29d5843254007fe6add5928ea4db');
CREATE VIEW put_off_verdicts AS
SELECT name, verdict('put_off', 'ann', name, ns => 'put_off') AS ann, verdict('put_off', 'ben', name, ns => 'put_off') AS ben
FROM (SELECT name FROM put_off ORDER BY 1) names;
TABLE put_off_verdicts;
UPDATE put_off SET id = 15 - id;
TABLE put_off_verdicts;
UPDATE put_off SET name = replace(name, '2', '3');
TABLE put_off_verdicts;

-- A row with a deferrable key keeps its cool-downs when the index gains a scope column.
CREATE TABLE widened (id int PRIMARY KEY DEFERRABLE, tenant int DEFAULT 1, name text);
CREATE UNIQUE INDEX unscoped ON widened (name);
INSERT INTO widened (id, name) VALUES (1, 'ann'), (2, 'ben');
SELECT namecheck_watch('widened', 'name', 'widened'), namecheck_set_option('cooldown', '1 day', 'widened');
UPDATE widened SET name = 'ann2' WHERE id = 1;
CREATE UNIQUE INDEX ON widened (tenant, name);
DROP INDEX unscoped;
UPDATE widened SET name = 'ann3' WHERE id = 1;
SELECT verdict('widened', 'ann', current, scope => '{"tenant": 1}', ns => 'widened') FROM unnest('{ann3, ben}'::text[]) current;

-- However a partition loses its rows, a new row with a reused key gets none of their cool-downs.
CREATE TABLE split (id int, tenant int, name text, PRIMARY KEY (tenant, id), UNIQUE (tenant, name))
    PARTITION BY LIST (tenant);
CREATE TABLE split_1 PARTITION OF split FOR VALUES IN (1);
CREATE TABLE split_2 PARTITION OF split FOR VALUES IN (2);
CREATE TABLE split_rest PARTITION OF split DEFAULT;
INSERT INTO split VALUES (7, 1, 'ann'), (7, 2, 'ann');
SELECT namecheck_watch('split', 'name', 'split'), namecheck_set_option('cooldown', '1 day', 'split');
UPDATE split SET name = 'ann2';
CREATE FUNCTION after_reuse(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    INSERT INTO split VALUES (7, 1, 'new');
    UPDATE split SET name = 'newer' WHERE tenant = 1;
    RAISE SQLSTATE 'UNDO0' USING MESSAGE = format('%s, resolves to %L; %s in the other partition',
        verdict('split', 'ann', 'newer', scope => '{"tenant": 1}', ns => 'split'),
        username_resolve('ann', 'split', '{"tenant": 1}'),
        verdict('split', 'ann', 'ann2', scope => '{"tenant": 2}', ns => 'split'));
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN SQLERRM;
END $$;
SELECT after_reuse(s) FROM unnest(ARRAY['TRUNCATE split_1', 'DROP TABLE split_1',
                                        'ALTER TABLE split DETACH PARTITION split_1']) s;

-- Nor does a new row with the same name, although a migration finds a cool-down's row by name.
BEGIN;
TRUNCATE split_1;
INSERT INTO split VALUES (8, 1, 'ann2');
ALTER TABLE split ADD note text;
ALTER TABLE split DROP note;
SELECT verdict('split', 'ann', 'ann2', scope => '{"tenant": 1}', ns => 'split') AS new_row;
ALTER TABLE split ALTER id TYPE bigint USING id + 100;
SELECT verdict('split', 'ann', 'ann2', scope => '{"tenant": 2}', ns => 'split') AS renumbered_row;
ALTER TABLE split DROP id, ADD id serial, ADD PRIMARY KEY (tenant, id);
SELECT verdict('split', 'ann', 'ann2', scope => '{"tenant": 2}', ns => 'split') AS renumbered_row;
ROLLBACK;

-- A partition that comes back with the same rows keeps theirs.
ALTER TABLE split DETACH PARTITION split_1;
ALTER TABLE split ATTACH PARTITION split_1 FOR VALUES IN (1);
SELECT verdict('split', 'ann', 'ann2', scope => '{"tenant": 1}', ns => 'split');

-- A holder is a secret, so no text makes it stand for a row.
SELECT reason FROM unnest(ARRAY['ann2', '7', '{"id": 7, "tenant": 1}']) holder,
                   username_hold('ann', holder, namespace => 'split', scope => '{"tenant": 1}');
\i sql/include/cleanup.sql
