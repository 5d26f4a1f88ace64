-- An equal key only finds possible look-alikes, and the pairwise test decides.  The pairs are model-labelled.
\i sql/include/setup.sql
\i sql/include/verdicts.sql
CREATE TABLE users (id serial PRIMARY KEY, name text);
CREATE UNIQUE INDEX ON users (lower(name));
CREATE INDEX skeletons ON users (username_skeleton(name, '._-'));
INSERT INTO users (name) VALUES ('Instagram'), ('mike'), ('carol'), ('paypal'), ('ali'), ('Маша'), ('Νίκος'), ('سارا۱۳۷');
SELECT namecheck_watch('users', 'name'), namecheck_set_option('lookalikes', 'on'), namecheck_set_option('cooldown', '1 day');
SELECT available FROM unnest('{Iris, رضا۲۵}'::text[]) n, username_hold(n, n);
SELECT namecheck_rebuild();
CREATE VIEW asked AS
SELECT * FROM verdicts('users', ARRAY['paypa1', 'insta.gram', U&'inst\0430gram', 'MlKE', U&'\03F2arol', U&'paypa\04CF',
                                      'мaшa', 'vίκoς', 'ir_is', 'lris', 'all', 'ins', 'سارا۱۳۷۰', 'رضا۲۰۰۵', 'رضا٢٥']);

-- An index on the skeleton finds fewer.  The better one takes over once it exists, for holds too.
CREATE TABLE by_skeleton AS TABLE asked;
CREATE INDEX keys ON users (username_lookalike_key(name));
SELECT namecheck_rebuild();
SELECT name, by_skeleton.verdict AS by_skeleton, asked.verdict AS by_key FROM by_skeleton JOIN asked USING (name);
DROP INDEX skeletons;
SELECT key, state FROM watched ORDER BY 1;

-- "ali" and "all" have one key, so a row gets no right to the one by having the other.
INSERT INTO users (name) VALUES ('all');
SELECT current, n, verdict('users', n, current)
FROM (VALUES ('ali', 'a1l'), ('ali', 'a.li'), ('all', 'a1l'), ('all', 'a.li')) v (current, n);
SELECT outcome($$INSERT INTO users (name) VALUES ('kai'), ('kal')$$) AS unlike,
       outcome($$INSERT INTO users (name) VALUES ('kai'), ('kal'), ('ka1')$$) AS alike;

-- Nor by holding it: "Ivan" is like "lvan", and "ivan" is not.
SELECT available FROM unnest('{ivan, lvan}'::text[]) n, username_hold(n, n);
SELECT n, verdict('users', n, holder => 'ivan') FROM unnest('{ivan, iVAN, i.van, Ivan}'::text[]) n;

-- A rename within one key starts a cool-down, and taking another name with that key does not end it.
INSERT INTO users (name) VALUES ('nina');
UPDATE users SET name = 'hina' WHERE name = 'nina';
UPDATE users SET name = 'vina' WHERE name = 'hina';
SELECT n, verdict('users', n), verdict('users', n, 'vina') AS own_row FROM unnest('{ni.na, hi.na, niha}'::text[]) n;

-- Revoking a grant leaves another with the same key whole.
SELECT namecheck_grant('fun', 'g'), namecheck_grant('sun', 'g');
SELECT namecheck_grant('fun', 'g', expires_at => '2000-01-01');
SELECT * FROM verdicts('users', '{f.un, s.un}');

-- Only a moderator learns which name is in the way.
CREATE ROLE regress_similar;
GRANT USAGE ON SCHEMA app TO regress_similar;
GRANT SELECT, INSERT ON users TO regress_similar;
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON users USING (id = 0) WITH CHECK (true);
SELECT n, username_explain(n) ->> 'similar_to' AS similar_to FROM unnest('{MlKE, ir_is, a.li, a1l}'::text[]) n;
SET ROLE regress_similar;
SELECT username_explain('MlKE'), username_explain('ir_is') - 'until' AS held;
CALL fails('23514', $$INSERT INTO users VALUES (0, 'MlKE')$$);
RESET ROLE;

-- The audit pairs a name with the first that it resembles, which need not be the first with its key.
SET namecheck.enforce = off;
INSERT INTO users (name) VALUES ('a1l'), ('al-i'), ('MlKE'), ('insta.gram'), ('سارا۱۳۷۰');
RESET namecheck.enforce;
SELECT name, detail ->> 'other_name' AS other FROM namecheck_audit() ORDER BY name COLLATE "C";

-- The rules say what the separators are.
SELECT namecheck_set_rules(separators => '+', alphabet => 'a-z.');
SELECT * FROM verdicts('users', '{pay+pal, pay.pal}');
DROP VIEW asked;
DROP TABLE users;

-- A unique index still refuses by itself, and the check says what the INSERT would.
CREATE TABLE strict (name text PRIMARY KEY);
CREATE UNIQUE INDEX strict_looks ON strict (username_skeleton(name, '._-'));
INSERT INTO strict VALUES ('سارا۱۳۷'), ('ali');
SELECT namecheck_watch('strict', 'name', 'strict'), namecheck_set_option('lookalikes', 'on', 'strict');
SELECT * FROM verdicts('strict', '{سارا۱۳۷۰, a1i, all}', ns => 'strict');
DROP INDEX strict_looks;
CREATE UNIQUE INDEX ON strict (username_lookalike_key(name));
SELECT * FROM verdicts('strict', '{سارا۱۳۷۰, a1i, all}', ns => 'strict');

-- Names are compared as the column stores them, and within their scope.
CREATE TABLE folded (site int, name char(12), PRIMARY KEY (site, name));
CREATE INDEX ON folded (site, username_lookalike_key(name));
INSERT INTO folded VALUES (1, 'mike');
SELECT namecheck_watch('folded', 'name', 'folded', fold => 'lower'), namecheck_set_option('lookalikes', 'on', 'folded');
SELECT available FROM username_hold('Ivan  ', 'i', namespace => 'folded', scope => '{"site": 1}');
SELECT n, verdict('folded', n, scope => '{"site": 1}', ns => 'folded', fold => 'lower'),
       verdict('folded', n, scope => '{"site": 2}', ns => 'folded', fold => 'lower') AS elsewhere
FROM unnest('{RNIKE, MlKE, I.VAN, lvan}'::text[]) n;

-- A row that moves to another partition is judged as one that stays.
CREATE TABLE spread (name text COLLATE "C" PRIMARY KEY) PARTITION BY RANGE (name);
CREATE TABLE spread_low PARTITION OF spread FOR VALUES FROM (MINVALUE) TO ('a');
CREATE TABLE spread_high PARTITION OF spread DEFAULT;
CREATE INDEX ON spread (username_lookalike_key(name));
INSERT INTO spread VALUES ('ian'), ('lan');
SELECT namecheck_watch('spread', 'name', 'spread'), namecheck_set_option('lookalikes', 'on', 'spread');
SELECT current, n, verdict('spread', n, current, ns => 'spread')
FROM (VALUES ('ian', '1an'), ('lan', '1an'), ('ian', '.ian')) v (current, n);

-- A look-alike is found behind thousands of other names with its key.
SET namecheck.enforce = off;
INSERT INTO spread SELECT translate(i::bit(12)::text, '01', 'hn') FROM generate_series(0, 4095) i;
RESET namecheck.enforce;
SELECT * FROM verdicts('spread', '{nnnnnn.nnnnnn, vnnnnnnnnnnn}', ns => 'spread');
SELECT count(*) AS pairs FROM namecheck_audit('spread');
DROP OWNED BY regress_similar;
DROP ROLE regress_similar;
\i sql/include/cleanup.sql
