-- What the extension declares about its objects.
\i sql/include/setup.sql
CREATE VIEW members AS
SELECT classid, objid FROM pg_depend
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'namecheck');

-- Objects with no comment, other than the types that come with another object
SELECT pg_describe_object(classid, objid, 0) AS uncommented
FROM (TABLE members
      UNION SELECT 'pg_class'::regclass, indexrelid FROM pg_index JOIN members ON indrelid = objid
      UNION SELECT 'pg_trigger'::regclass, oid FROM pg_trigger JOIN members ON tgrelid = objid) o
WHERE NOT EXISTS (SELECT FROM pg_description WHERE (classoid, objoid) = (classid, objid))
  AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, deptype) = (o.classid, o.objid, 'i'));

-- Volatility, parallel safety, strictness, cost, and whether PUBLIC may call it
SELECT provolatile AS v, proparallel AS p, proisstrict AS s, procost AS cost,
       has_function_privilege('public', oid, 'EXECUTE') AS public,
       format('%s(%s)', proname, oidvectortypes(proargtypes)) COLLATE "C" AS function
FROM pg_proc JOIN members ON (classid, objid) = (tableoid, oid) ORDER BY function;

-- The functions that are kept out of the users' schema
SELECT DISTINCT proname FROM pg_proc WHERE pronamespace = 'namecheck_data'::regnamespace ORDER BY 1;

-- No function has a body that a search path could redirect, or a definer's rights.
SELECT lanname, bool_or(prosecdef) AS definer
FROM pg_proc p JOIN members ON (classid, objid) = (p.tableoid, p.oid)
JOIN pg_language l ON l.oid = prolang GROUP BY 1 ORDER BY 1;

SELECT extconfig::regclass[] AS dumped FROM pg_extension WHERE extname = 'namecheck';

CALL fails('39P01', $$SELECT namecheck_trigger()$$);
CALL fails('39P01', $$SELECT namecheck_data.namecheck_restore_row()$$);
CALL fails('39P01', $$SELECT namecheck_data.namecheck_skip_replicated()$$);
CALL fails('39P01', $$SELECT namecheck_data.namecheck_invalidate()$$);
CALL fails('39P01', $$SELECT namecheck_data.namecheck_guard_table()$$);

-- All works with the extension off the path, and decoys ahead of pg_catalog.
CREATE TABLE users (username text);
CREATE UNIQUE INDEX ON users (lower(username));
CREATE TEMP TABLE namecheck_rule ();
CREATE TEMP TABLE namecheck_reservation ();
CREATE FUNCTION decoy(text, text) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN RAISE 'decoy'; END $$;
CREATE OPERATOR = (LEFTARG = text, RIGHTARG = text, FUNCTION = decoy);
CREATE FUNCTION lower(text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN RAISE 'decoy'; END $$;
CREATE FUNCTION unnest(text[]) RETURNS SETOF text LANGUAGE plpgsql AS $$ BEGIN RAISE 'decoy'; END $$;
CREATE FUNCTION now() RETURNS timestamptz LANGUAGE plpgsql AS $$ BEGIN RAISE 'decoy'; END $$;
CREATE FUNCTION namecheck_trigger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'decoy'; END $$;
SET search_path = pg_temp, app, pg_catalog;
SELECT public.namecheck_watch('users', 'username'), public.namecheck_set_rules(),
       public.namecheck_reserve('{admin, root}'), public.namecheck_unreserve('{root}');
INSERT INTO users VALUES ('root');
SELECT name, reason FROM (VALUES ('root'), ('admin'), ('a'), ('eve')) v (name), public.username_check(name);
SELECT count(*), public.username_normalize(' Eve') FROM public.username_suggest('root');
SELECT table_name, key FROM app.watched;
SELECT public.namecheck_drop_rules(), public.namecheck_unwatch('users', 'username');
RESET search_path;
DROP TABLE pg_temp.namecheck_rule, pg_temp.namecheck_reservation;
\i sql/include/cleanup.sql
