-- A name is held under every unique index that the name and the scope decide.
\i sql/include/setup.sql
\i sql/include/verdicts.sql
CREATE TABLE users (id serial PRIMARY KEY, tenant int DEFAULT 1, name text);
CREATE UNIQUE INDEX users_name ON users (tenant, lower(name));
CREATE UNIQUE INDEX users_dotless ON users (tenant, replace(name, '.', ''));
SELECT namecheck_watch('users', 'name', index_name => 'users_name'), namecheck_rebuild();

-- What a check and a write say.
CREATE FUNCTION answers(name text, tenant int DEFAULT 1, holder text DEFAULT '') RETURNS text
LANGUAGE sql SET namecheck.holder = '' AS $$
    SELECT set_config('namecheck.holder', holder, true);
    SELECT reason || ' ' || outcome(format('INSERT INTO users (tenant, name) VALUES (%s, %L)', tenant, name))
    FROM username_check(name, scope => jsonb_build_object('tenant', tenant));
$$;
CREATE FUNCTION hold(name text, holder text) RETURNS text LANGUAGE sql
RETURN (username_hold(name, holder, scope => '{"tenant": 1}')).reason;

-- "ZOË" has the held name's key in neither index, though each index has a key "zoë".
SELECT hold('john', 'j'), hold('z.oë', 'z');
SELECT n, answers(n), answers(n, 2) AS other_tenant, answers(n, holder => 'j') AS as_john
FROM unnest('{john, JOHN, jo.hn, JO.HN, zoë, ZOË, free}'::text[]) n;
SELECT hold('jo.hn', 'stranger');

-- The hold stays whichever of the indexes is watched.
SELECT namecheck_watch('users', 'name', index_name => 'users_dotless');
SELECT answers('JOHN'), answers('jo.hn'), answers('zoë'), answers('free');
SELECT namecheck_watch('users', 'name', index_name => 'users_name');

-- A release, a new hold and the write each end the hold under all its keys.
SELECT username_release('z.oë', 'z', scope => '{"tenant": 1}'), answers('zoë');
SELECT hold('jane', 'j'), answers('jo.hn'), answers('ja.ne');
CALL as_holder('j', $$INSERT INTO users (name) VALUES ('jane')$$);
TABLE kept;

-- A hold follows an index that is added or dropped later.
SELECT hold('mary', 'm');
CREATE UNIQUE INDEX users_dashless ON users (replace(name, '-', ''));
DROP INDEX users_dotless;
SELECT answers('ma-ry'), answers('ma-ry', 2) AS other_tenant, answers('ma.ry');

-- A row can take back a name that is cooling down.
SELECT namecheck_set_option('cooldown', '1 day');
UPDATE users SET name = 'janet';
SELECT answers('ja-ne'), outcome($$UPDATE users SET name = 'jane'$$) AS taken_back;

-- A grant lifts the reservation of its own name only.
SELECT namecheck_reserve('{root, ro-ot}'), namecheck_grant('root', 'r', scope => '{"tenant": 1}');
SELECT answers('root', holder => 'r'), answers('ro-ot', holder => 'r');

-- A key may reject a name that an INSERT can store outside that key's partial index.
CREATE TABLE codes (name text UNIQUE, kind text DEFAULT 'word');
CREATE UNIQUE INDEX ON codes ((name::int)) WHERE kind = 'number';
SELECT namecheck_watch('codes', 'name', 'codes', index_name => 'codes_name_key'), namecheck_rebuild('codes');
INSERT INTO codes VALUES ('bob', 'word'), ('7', 'number');
CREATE VIEW code_verdicts AS
SELECT n, current, verdict('codes', n, current, ns => 'codes')
FROM (VALUES ('dora', NULL), ('bob', NULL), ('8', 'bob'), ('dora', 'bob')) v (n, current);
TABLE code_verdicts;
SELECT reason FROM username_hold('9', 'n', namespace => 'codes');
TABLE code_verdicts;
SELECT n, reason FROM unnest('{07, 09}'::text[]) n, username_check(n, 'codes');

-- A write to another table is refused only by a conflict, whether or not the index is partial.
CREATE TABLE words (name text UNIQUE);
CREATE TABLE numbers (name text UNIQUE);
CREATE UNIQUE INDEX ON numbers ((name::int));
SELECT namecheck_watch('words', 'name', 'codes'),
       namecheck_watch('numbers', 'name', 'codes', index_name => 'numbers_name_key');
INSERT INTO numbers VALUES ('5');
SELECT n, outcome(format('INSERT INTO words VALUES (%L)', n)) FROM unnest('{dora, 05, 07, 09}'::text[]) n;

-- Where every row is in the index, a check fails as that table's INSERT would.
SELECT username_check('dora', 'codes');
\i sql/include/cleanup.sql
