-- A name is reserved if the index would not tell it from a reserved one.
\i sql/include/setup.sql
CREATE TABLE users (name text, team int DEFAULT 7);
\i sql/include/ask.sql
CREATE UNIQUE INDEX key ON users (replace(lower(normalize(name, NFKC)), '.', ''));
SELECT namecheck_watch('users', 'name'), namecheck_reserve('{admin, no.reply, staff*, 42, a*f}');
SELECT * FROM ask('ad.min', 'AD.MIN', U&'\FF41dmin', 'noreply', 'st.aff1', 'ad_min', 'ad.mins');

-- Changes are followed, and a rollback undoes them.
BEGIN;
SELECT namecheck_reserve('{root}'), namecheck_unreserve('{admin}');
SELECT * FROM ask('ro.ot', 'ad.min');
ROLLBACK;
SELECT * FROM ask('ro.ot', 'ad.min');

CREATE PROCEDURE use_key(key text) LANGUAGE plpgsql AS $$
BEGIN
    DROP INDEX key;
    EXECUTE 'CREATE UNIQUE INDEX key ON users ' || key;
END $$;

-- Case is ignored even if the key minds it.
CALL use_key($$(replace(name, '-', ''))$$);
SELECT * FROM ask('Ad-min', 'ad.min');

-- A wildcard is not matched against a digest, though some fit "a*f".
CALL use_key($$(md5(replace(name, '-', '')))$$);
SELECT count(*) > 0 AS some, bool_and(username_available('name' || i)) AS available
FROM generate_series(1, 2000) i WHERE md5('name' || i) LIKE 'a%f';
SELECT * FROM ask('ad-min');

-- A wildcard matches what the key equates with one of its matches, whatever the kind of key.
BEGIN;
SELECT namecheck_reserve('{no.reply*, *.bot, x.y*m.m*z.z, *to.ad*, .*}'), namecheck_allow('{toadstool}');
CREATE VIEW wildcards AS
SELECT * FROM ask('noreply1', 'N.oReply', 'chatbot', 'xy1mm2zz', 'xymmzz', 'bigtoads', 'toadstool', 'anoreply', 'bots', 'xyzz');
CALL use_key($$(replace(name, '.', ''))$$);
TABLE wildcards;
CREATE TABLE expected AS TABLE wildcards;
CREATE VIEW differences AS TABLE wildcards EXCEPT TABLE expected;
CALL use_key($$(regexp_replace(upper(name), '[^A-Z0-9]', '', 'g'))$$);
TABLE differences;
CALL use_key($$(md5(replace(name, '.', '')))$$);
TABLE differences;
CALL use_key($$(reverse(replace(name, '.', '')))$$);
TABLE differences;
CALL use_key($$(translate(name, 'e.', U&'\00E9'))$$);
TABLE differences;
SELECT * FROM ask(U&'nor\00E9ply\00F6', U&'\00F6bot', U&'nor\00E8ply');
SELECT namecheck_unreserve('{no.reply*}'), namecheck_reserve('{ro.ot*}');
SELECT * FROM ask('noreply1', 'root1');
-- This key drops a dot only at the end of a name.
SELECT namecheck_reserve('{mod.*}');
CALL use_key($$(rtrim(name, '.'))$$);
SELECT * FROM ask('mod', 'modern');
ROLLBACK;

-- No amount of padding gets a name past a wildcard under a digest.  A name that
-- is too long to search is refused.
BEGIN;
CALL use_key($$(md5(replace(name, '.', '')))$$);
SELECT namecheck_reserve('{*.bot}');
CREATE FUNCTION padded(dots int, VARIADIC names text[]) RETURNS TABLE (name text, reason text, agreed boolean)
LANGUAGE sql AS $$
    SELECT name, reason, agreed FROM unnest(names) name, ask(replace(name, '~', repeat('.', dots))) a (padded)
$$;
SELECT * FROM padded(400, 'st~aff1', '~staff1', 'chatb~ot', 'chatbot~', 'st~uff1', 'chatb~at');
SELECT * FROM padded(100000, 'st~aff1');
SELECT namecheck_reserve('{*toad*}');
SELECT * FROM padded(100, 'bigto~ads', 'bigto~ys');
SELECT * FROM padded(1000, 'big~to.ads');
ROLLBACK;

-- Every unique index on the name counts, and not only the watched one.
BEGIN;
CALL use_key('(name)');
SELECT namecheck_watch('users', 'name', index_name => 'key');
CREATE INDEX ON users (replace(name, '_', ''));
CREATE UNIQUE INDEX ON users (replace(name, '.', ''));
CREATE UNIQUE INDEX ON users (team, replace(name, U&'\00B7', ''));
ALTER TABLE users ADD EXCLUDE USING hash (replace(name, '-', '') WITH =),
    ADD EXCLUDE USING spgist (replace(name, '+', '') WITH =);
CREATE UNIQUE INDEX ON users (team) WHERE name = 'solo';
SELECT * FROM ask('ad.min', 'st.aff1', U&'ad\00B7min', 'ad-min', 'ad+min', 'st+aff1', 'ad_min', 'bo+b', 'solo');
ROLLBACK;

-- So does an index that only a partition has.
BEGIN;
CREATE TABLE parted (name text UNIQUE) PARTITION BY LIST (name);
CREATE TABLE part PARTITION OF parted DEFAULT;
CREATE UNIQUE INDEX ON part (replace(name, '.', ''));
SELECT namecheck_watch('parted', 'name', 'parted'), namecheck_reserve('{admin}', 'parted');
SELECT name, reason, outcome(format('INSERT INTO parted VALUES (%L)', name))
FROM unnest('{ad.min, bo.b}'::text[]) name, username_check(name, 'parted');
ROLLBACK;

-- An entry that is too long for the column still has a key.
BEGIN;
CALL use_key($$(replace(name, '.', ''))$$);
SELECT namecheck_reserve(U&'{r.o.o.t.s, m.o.d.s.*, \00E9.l.i.t.e}');
ALTER TABLE users ALTER name TYPE varchar(5);
SELECT * FROM ask('roots', 'mods1', U&'\00E9lite', 'root');
ALTER TABLE users ALTER name TYPE char(5);
SELECT * FROM ask('roots', 'mods1', U&'\00E9lite', 'root');
ROLLBACK;

-- A reservation that the key fails on, or makes null, has no key.
CALL use_key($$((name::int))$$);
SELECT * FROM ask('042', '43');
CALL use_key($$(substring(name FROM '[0-9]+')) NULLS NOT DISTINCT$$);
SELECT * FROM ask('x42', 'bob');

-- They apply in every scope, also where one expression has both.
CREATE FUNCTION scoped(VARIADIC names text[]) RETURNS TABLE (name text, reason text, write text)
LANGUAGE sql AS $$
    SELECT name, reason, outcome(format('INSERT INTO users VALUES (%L)', name))
    FROM unnest(names) name, username_check(name, scope => '{"team": 7}')
$$;
CALL use_key($$(team, replace(name, '.', '')) WHERE team > 5$$);
SELECT * FROM scoped('ad.min', 'bo.b');
CALL use_key($$((team::text || '/' || replace(name, '.', '')))$$);
SELECT * FROM scoped('ad.min', 'st.aff1', 'bo.b');
\i sql/include/cleanup.sql
