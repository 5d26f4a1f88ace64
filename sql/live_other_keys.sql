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

-- A change of case gives up the key of a second index in which case counts.
UPDATE users SET name = 'Jane' WHERE name = 'janet';
UPDATE users SET name = 'JANE';
SELECT answers('Ja-ne') AS old_case, answers('JA-NE') AS new_case, answers('jA-ne') AS other_case,
       outcome($$UPDATE users SET name = 'Jane'$$) AS taken_back;

-- A second index with a further scope column covers a hold whose scope has that column.
CREATE TABLE members (id serial PRIMARY KEY, org int, name text CONSTRAINT members_name UNIQUE, listed bool DEFAULT true);
CREATE UNIQUE INDEX ON members (org, replace(name, '.', '')) WHERE listed;
CREATE UNIQUE INDEX ON members (id) WHERE name <> '';
SELECT namecheck_watch('members', 'name', 'members', 'members_name'), namecheck_set_option('cooldown', '1 day', 'members');
CREATE FUNCTION member(name text, org int, holder text DEFAULT '') RETURNS text LANGUAGE sql
RETURN replace(verdict('members', name, NULL, holder, jsonb_build_object('org', org), 'members'), 'free', 'available');
SELECT available FROM username_hold('john', 'j', namespace => 'members', scope => '{"org": 1}');
SELECT member('jo.hn', 1), member('jo.hn', 2) AS other_org, member('john', 2) AS same_name, member('john', 1, 'j') AS holder;

-- So it does when an UPDATE brings a row into that scope, or into the partial index.
INSERT INTO members VALUES (-1, 2, 'jo.hn', true), (-2, 1, 'j.ohn', false);
SELECT outcome('UPDATE members SET org = 1 WHERE id = -1') AS moved,
       outcome('UPDATE members SET listed = true WHERE id = -2') AS listed,
       outcome('UPDATE members SET org = 3 WHERE id = -1') AS elsewhere;

-- A cool-down has the row's own scope.  An index that does not compare names keeps nothing.
DELETE FROM members WHERE id = -1;
SELECT member('joh.n', 2), member('joh.n', 3) AS other_org, outcome($$INSERT INTO members VALUES (-1, 2, 'x')$$) AS same_id;
SELECT username_release('john', 'j', 'members'), member('joh.n', 1);

-- A partition's own index covers the holds and cool-downs that would be in that partition.
CREATE TABLE sites (region text, name text, UNIQUE (region, name)) PARTITION BY LIST (region);
CREATE TABLE sites_eu PARTITION OF sites FOR VALUES IN ('de', 'fr') PARTITION BY LIST (region);
CREATE TABLE sites_eu_all PARTITION OF sites_eu DEFAULT;
CREATE TABLE sites_us PARTITION OF sites FOR VALUES IN ('us');
CREATE TABLE sites_rest PARTITION OF sites DEFAULT;
CREATE UNIQUE INDEX ON sites_eu_all (lower(name));
CREATE UNIQUE INDEX ON sites_us (lower(name));
SELECT namecheck_watch('sites', 'name', 'sites'), namecheck_set_option('cooldown', '1 day', 'sites');
CREATE FUNCTION site(name text, region text, holder text DEFAULT '') RETURNS text LANGUAGE sql
RETURN replace(verdict('sites', name, NULL, holder, jsonb_build_object('region', region), 'sites'), 'free', 'available');
SELECT available FROM username_hold('Zoë', 'z', namespace => 'sites', scope => '{"region": "de"}');
SELECT available FROM username_hold('Ida', 'i', namespace => 'sites', scope => '{"region": "jp"}');
INSERT INTO sites VALUES ('us', 'Max');
UPDATE sites SET name = 'Maxi';
SELECT region, site('ZOË', region) AS held, site('Zoë', region, 'z') AS holder, site('MAX', region) AS cooling,
       site('IDA', region) AS unindexed
FROM unnest('{de, fr, us, jp}'::text[]) region;
SELECT outcome($$INSERT INTO sites_eu_all VALUES ('fr', 'ZOË')$$) AS direct, outcome($$UPDATE sites SET name = 'max'$$) AS own_row;
CREATE UNIQUE INDEX ON sites_rest (lower(name));
SELECT site('IDA', 'jp') AS indexed_later, site('ZOË', 'fr'), site('IDA', 'us') AS other_partition;
SELECT namecheck_release('Zoë', 'sites', '{"region": "de"}'), site('ZOË', 'fr');
\i sql/include/cleanup.sql
