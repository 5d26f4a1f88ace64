-- Cool-downs at their limit, and in statements that write a row or a name twice.
\i sql/include/setup.sql
\i sql/include/verdicts.sql
CREATE VIEW cooling AS
SELECT namespace, row_values ->> 'name' AS row, string_agg(DISTINCT name, ' ') AS names
FROM namecheck_data.namecheck_hold WHERE kind = 'c' AND expires_at > clock_timestamp() GROUP BY 1, 2 ORDER BY 1, 2;

-- A row keeps five names, its oldest.  Taking one back makes room, also across partitions.
CREATE TABLE plain (id serial PRIMARY KEY, name text UNIQUE);
CREATE UNIQUE INDEX ON plain (replace(name, '.', ''));
CREATE TABLE keyless (name text UNIQUE);
CREATE TABLE spread (name text PRIMARY KEY) PARTITION BY RANGE (name);
CREATE TABLE spread_0 PARTITION OF spread FOR VALUES FROM (MINVALUE) TO ('n2');
CREATE TABLE spread_1 PARTITION OF spread FOR VALUES FROM ('n2') TO ('n7');
CREATE TABLE spread_2 PARTITION OF spread DEFAULT;
SELECT namecheck_watch('plain', 'name', 'plain', 'plain_name_key'), namecheck_watch('keyless', 'name', 'keyless'),
       namecheck_watch('spread', 'name', 'spread');
CREATE PROCEDURE in_each(statement text, names text[] DEFAULT '{""}') LANGUAGE plpgsql AS $$
DECLARE
    tab text;
    name text;
BEGIN
    FOREACH tab IN ARRAY '{plain, keyless, spread}'::text[] LOOP
        FOREACH name IN ARRAY names LOOP
            EXECUTE format(statement, tab, name);
        END LOOP;
    END LOOP;
END $$;
CALL in_each($$SELECT namecheck_set_option('cooldown', '1 day', %L); INSERT INTO %1$I (name) VALUES ('n0')$$);
CALL in_each('UPDATE %I SET name = %L', '{n1, n2, n3, n4, n5, n6, n7}');
TABLE cooling;
CALL in_each('UPDATE %I SET name = %L', '{n1}');
TABLE cooling;

-- A lower limit ends none, and a higher one makes room.  So does a release.
CALL in_each($$SELECT namecheck_set_option('cooldown_limit', '2', %L); UPDATE %1$I SET name = 'n8'$$);
CALL in_each($$SELECT namecheck_set_option('cooldown_limit', ' 6 ', %L); UPDATE %1$I SET name = 'n1'$$);
CALL in_each($$SELECT namecheck_release('n0', %L); UPDATE %1$I SET name = 'n9'$$);
TABLE cooling;
CALL fails('22023', $$SELECT namecheck_set_option('cooldown_limit', '-1', 'plain')$$);
CALL fails('22023', $$SELECT namecheck_set_option('cooldown_limit', '1001', 'plain')$$);
CALL fails('22023', $$SELECT namecheck_set_option('cooldown_limit', '2.5', 'plain')$$);
CALL fails('22023', $$SELECT namecheck_set_option('cooldown_limit', '', 'plain')$$);
CALL fails('22023', $$SELECT namecheck_set_option('cooldown_limit', '4294967301', 'plain')$$);

-- The oldest still follow their row after many others have come and gone.
CALL in_each($$UPDATE %I SET name = 'n8'; UPDATE %1$I SET name = 'n9'$$, array_fill(''::text, '{20}'));
CALL in_each('DELETE FROM %I');
TABLE cooling;
DELETE FROM namecheck_data.namecheck_hold WHERE kind = 'c';

-- Rows that exchange names or primary keys keep their own cool-downs.
CREATE TABLE swapped (who text, name text UNIQUE DEFERRABLE);
CREATE TABLE moved (who text, name text UNIQUE DEFERRABLE) PARTITION BY LIST (name);
CREATE TABLE moved_a PARTITION OF moved FOR VALUES IN ('a', 'a0');
CREATE TABLE moved_rest PARTITION OF moved DEFAULT;
CREATE TABLE shifted (id int PRIMARY KEY, who text, name text UNIQUE DEFERRABLE);
INSERT INTO swapped VALUES ('A', 'a0'), ('B', 'b0'), ('C', 'c0');
INSERT INTO moved TABLE swapped;
INSERT INTO shifted SELECT ascii(who), * FROM swapped;
SELECT namecheck_watch(t::regclass, 'name', t), namecheck_set_option('cooldown', '1 day', t)
FROM unnest('{swapped, moved, shifted}'::text[]) t;
UPDATE swapped SET name = lower(who);
UPDATE moved SET name = lower(who);
UPDATE shifted SET name = lower(who);
SELECT outcome($$UPDATE swapped SET name = CASE who WHEN 'A' THEN 'b' WHEN 'B' THEN 'a0' ELSE name END$$) AS heir,
       outcome($$UPDATE swapped SET name = CASE who WHEN 'B' THEN 'a' WHEN 'A' THEN 'b0' ELSE name END$$) AS heir;
UPDATE swapped SET name = translate(name, 'abc', 'bca');
UPDATE moved SET name = translate(name, 'abc', 'bca');
UPDATE shifted SET name = translate(name, 'abc', 'bca'), id = id - 1;
TABLE cooling;
SELECT t, outcome(format($$UPDATE %I SET name = 'a0' WHERE who = 'A'$$, t)) AS own,
       outcome(format($$UPDATE %I SET name = 'a0' WHERE who = 'B'$$, t)) AS other
FROM unnest('{swapped, moved, shifted}'::text[]) t;
DELETE FROM namecheck_data.namecheck_hold WHERE kind = 'c';

-- A name may pass to another table in one statement, whichever trigger fires first.
CREATE TABLE users (id int PRIMARY KEY, name text UNIQUE);
CREATE TABLE orgs (id int PRIMARY KEY, name text UNIQUE);
INSERT INTO users VALUES (1, 'ann'), (2, 'bob'), (3, 'cat'), (4, 'both');
INSERT INTO orgs VALUES (9, 'both');
SELECT namecheck_watch('users', 'name'), namecheck_watch('orgs', 'name'), namecheck_set_option('cooldown', '1 day'),
       namecheck_rebuild();
WITH d AS (DELETE FROM users WHERE id = 1 RETURNING *) INSERT INTO orgs TABLE d;
WITH i AS (INSERT INTO orgs VALUES (2, 'bob') RETURNING id) DELETE FROM users WHERE id IN (TABLE i);
WITH u AS (UPDATE users SET name = 'ann' WHERE id = 3 RETURNING 1) UPDATE orgs SET name = 'cat' FROM u WHERE id = 1;
DELETE FROM users WHERE name = 'both';
TABLE cooling;

-- A trigger that fires before ours may rename or delete the row.
CREATE FUNCTION assign() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(CASE NEW.name WHEN 'doomed' THEN 'DELETE FROM %I' ELSE $s$UPDATE %I SET name = 'user_' || name$s$ END
                   || ' WHERE name = $1', TG_ARGV[0]) USING NEW.name;
    RETURN NULL;
END $$;
CALL in_each($$CREATE TRIGGER assign AFTER INSERT OR UPDATE ON %I FOR EACH ROW WHEN (NEW.name !~ '^user_')
               EXECUTE FUNCTION assign(%1$L)$$);
CALL in_each('INSERT INTO %I (name) VALUES (%L)', '{p1, doomed}');
CALL in_each('UPDATE %I SET name = %L', '{p2}');
TABLE cooling;
\i sql/include/cleanup.sql
