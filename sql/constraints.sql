-- Exact checks and the table's own constraints, with real INSERTs as the oracle.
\i sql/include/setup.sql
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS citext SCHEMA app;
RESET client_min_messages;

-- What an INSERT meets.  It is undone.
CREATE FUNCTION inserting(tab regclass, name text, scope jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE (SELECT format('INSERT INTO %s (name%s) VALUES (%L%s)', tab,
                           string_agg(format(', %I', key), ''), name, string_agg(format(', %L', value), ''))
             FROM jsonb_each_text(scope));
    RAISE SQLSTATE 'UNDO0';
EXCEPTION
    WHEN SQLSTATE 'UNDO0' THEN RETURN 'available';
    WHEN unique_violation THEN RETURN 'taken';
    WHEN check_violation OR data_exception OR raise_exception THEN RETURN 'bad_format';
END $$;

-- The names that a check refuses, and any on which it differs from an INSERT.
CREATE FUNCTION compare(tab regclass, scope jsonb DEFAULT '{}', OUT refused text, OUT wrong text)
LANGUAGE sql AS $$
    SELECT string_agg(name, ' ') FILTER (WHERE reason = 'bad_format'),
           string_agg(name, ' ') FILTER (WHERE reason <> inserting(tab, name, scope))
    FROM unnest('{a,bob,Bob,a_b,7,1337,maple,zed,toolongname}'::text[]) name,
         username_check(name, tab::text, scope);
$$;

CREATE PROCEDURE watch(tab regclass) LANGUAGE sql
AS $$ SELECT namecheck_watch(tab, 'name', tab::text) $$;

-- A CHECK decides checks and suggestions.
CREATE TABLE users (name citext UNIQUE CHECK (name ~ '^[a-z0-9.-]+$'));
CALL watch('users');
INSERT INTO users VALUES ('maple');
SELECT * FROM compare('users');
SELECT * FROM username_check('a_b', 'users');
SELECT count(*), bool_and(inserting('users', name, '{}') = 'available')
FROM username_suggest('maple', 20, 'users') name;

-- It comes after the rules, and before reservations and the index.
BEGIN;
INSERT INTO users VALUES ('old');
ALTER TABLE users ADD CHECK (name <> 'old') NOT VALID;
SELECT namecheck_set_rules('users'), namecheck_reserve('{a_b,admin}', 'users');
SELECT name, reason FROM unnest('{_,a_b,admin,old}'::text[]) name, username_check(name, 'users');
-- No UPDATE of that row would pass either.
SELECT reason FROM username_check('old', 'users', current_name => 'old');
ROLLBACK;
SELECT username_available('old', 'users');

-- Only conditions that the name decides have a say.  Null passes, and an error does not.
CREATE TABLE mixed (name varchar(20) UNIQUE, age int DEFAULT 20, bot boolean DEFAULT true,
    CHECK (age > 0 AND (length(name) > 1 AND age < 200)),
    CHECK (bot OR name <> 'bob'),
    CHECK (nullif(name, 'maple') NOT IN ('zed', 'maple')),
    CHECK (CASE WHEN name LIKE 'a%' THEN name::int > 0 END),
    CHECK (mixed IS NOT NULL), CHECK (tableoid <> 0));
CALL watch('mixed');
SELECT * FROM compare('mixed');

-- The name is judged as it is stored.
CREATE TABLE padded (name char(12) UNIQUE CHECK (name LIKE '%  '));
CALL watch('padded');
SELECT * FROM compare('padded');
CREATE TABLE folded (name text UNIQUE CHECK (name = lower(name)));
SELECT namecheck_watch('folded', 'name', 'folded', fold => 'lower');
SELECT username_available('Bob', 'folded');

-- Nested domains, and changes to them
CREATE DOMAIN word AS text;
CREATE DOMAIN handle AS word;
CREATE TABLE domains (name handle UNIQUE);
CALL watch('domains');
SELECT * FROM compare('domains');
ALTER DOMAIN word ADD CONSTRAINT short CHECK (length(VALUE) < 8) NOT VALID;
SELECT * FROM compare('domains');
ALTER DOMAIN handle ADD CHECK (VALUE SIMILAR TO '[a-z]+');
SELECT * FROM compare('domains');
ALTER DOMAIN handle DROP CONSTRAINT handle_check;
SELECT * FROM compare('domains');

-- Generated columns, and their domains
CREATE TABLE generated (name text UNIQUE,
    lowered text GENERATED ALWAYS AS (lower(name)) STORED CHECK (lowered <> 'bob'),
    doubled word GENERATED ALWAYS AS (name || name) STORED);
CALL watch('generated');
SELECT * FROM compare('generated');

-- Functions, and changes to those that they call
CREATE FUNCTION banned() RETURNS text IMMUTABLE RETURN 'bob';
CREATE FUNCTION allowed(name text) RETURNS boolean IMMUTABLE RETURN name <> banned();
CREATE FUNCTION fussy(name text) RETURNS boolean LANGUAGE plpgsql
AS $$ BEGIN IF name = 'zed' THEN RAISE 'not that'; END IF; RETURN true; END $$;
CREATE TABLE functions (name text UNIQUE CHECK (allowed(name)) CHECK (fussy(name)) CHECK (name::word <> ''));
CALL watch('functions');
SELECT * FROM compare('functions');
SELECT username_available('bob', 'functions'), username_available('maple', 'functions');
CREATE OR REPLACE FUNCTION banned() RETURNS text IMMUTABLE RETURN 'maple';
SELECT username_available('bob', 'functions'), username_available('maple', 'functions');
ALTER DOMAIN word DROP CONSTRAINT short;
SELECT * FROM compare('functions');

-- None is left out: it has the caller's search_path, and the check raises its errors.
CREATE TABLE log (name text);
CREATE FUNCTION unqualified(name text) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN RETURN allowed(name); END $$;
CREATE FUNCTION writes(name text) RETURNS boolean LANGUAGE sql AS $$ INSERT INTO app.log VALUES (name) RETURNING true $$;
CREATE TABLE awkward (name text UNIQUE CHECK (unqualified(name)) CHECK (writes(name)));
CALL watch('awkward');
SELECT username_available('zed', 'awkward');
SELECT count(*) FROM log;
ALTER TABLE awkward DROP CONSTRAINT awkward_name_check1;
SELECT * FROM compare('awkward');

CREATE TABLE unset (name text UNIQUE CHECK (name <> current_setting('app.banned')));
CALL watch('unset');
CALL fails('42704', $$ SELECT username_available('maple', 'unset') $$);
CALL fails('42704', $$ SELECT username_available('maple', 'unset') $$);
SET app.banned = 'bob';
SELECT * FROM compare('unset');

-- One that reads no column decides every name.
ALTER TABLE unset ADD CHECK (current_setting('app.banned') <> 'all') NOT VALID;
SET app.banned = 'all';
SELECT * FROM compare('unset');

-- Any other error is raised.
CREATE OR REPLACE FUNCTION unqualified(name text) RETURNS boolean LANGUAGE plpgsql
AS $$ BEGIN RAISE disk_full; END $$;
CALL fails('53100', $$ SELECT username_available('bob', 'awkward') $$);

-- A constraint may itself check the name.
CREATE TABLE circular (name text UNIQUE CHECK (username_available(name, 'circular')) CHECK (name <> 'bob'));
CALL watch('circular');
SELECT * FROM compare('circular');

-- The scope, and its domain
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE scoped (tenant positive, name text, UNIQUE (tenant, name), CHECK (tenant = 1 OR length(name) > 3));
CALL watch('scoped');
SELECT tenant, c.* FROM unnest('{1,2,0,NULL}'::int[]) tenant, compare('scoped', jsonb_build_object('tenant', tenant)) c;

-- Partitions by list, range and hash, with their columns in any order
CREATE TABLE parted (tenant int, name text CHECK (name <> 'a'), UNIQUE (tenant, name)) PARTITION BY LIST (tenant);
CREATE TABLE parted_1 (name text CONSTRAINT parted_name_check CHECK (name <> 'a') CHECK (name <> '7'), tenant int)
    PARTITION BY RANGE (name);
ALTER TABLE parted ATTACH PARTITION parted_1 FOR VALUES IN (1, NULL);
CREATE TABLE parted_1_high PARTITION OF parted_1 FOR VALUES FROM ('m') TO (MAXVALUE);
CREATE TABLE parted_1_rest PARTITION OF parted_1 DEFAULT;
CREATE TABLE parted_2 PARTITION OF parted FOR VALUES IN (2) PARTITION BY HASH (name);
CREATE TABLE parted_2_1 PARTITION OF parted_2 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE parted_2_0 PARTITION OF parted_2 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_rest PARTITION OF parted DEFAULT;
CALL watch('parted');
CREATE VIEW tenants AS
SELECT tenant, c.* FROM unnest('{1,2,3,NULL}'::int[]) tenant, compare('parted', jsonb_build_object('tenant', tenant)) c;
SELECT * FROM tenants;
ALTER TABLE parted_1_high ADD CHECK (length(name) > 3);
ALTER TABLE parted_2_0 ADD CHECK (name = 'nobody');
ALTER TABLE parted_rest ADD CHECK (name !~ '\d');
SELECT * FROM tenants;
CREATE TABLE parted_3 PARTITION OF parted (CHECK (name <> 'Bob')) FOR VALUES IN (3);
SELECT * FROM tenants WHERE tenant = 3;

-- By an expression; and by a column that a check does not know, which decides nothing
CREATE TABLE by_length (name text, year int DEFAULT 2) PARTITION BY LIST (length(name));
CREATE INDEX ON by_length (name);
CREATE TABLE length_3 PARTITION OF by_length (CHECK (name ~ 'b')) FOR VALUES IN (3);
CREATE TABLE length_rest PARTITION OF by_length DEFAULT PARTITION BY LIST (year);
CREATE TABLE year_1 PARTITION OF length_rest (CHECK (name = 'nobody')) FOR VALUES IN (1);
CREATE TABLE year_2 PARTITION OF length_rest FOR VALUES IN (2);
SELECT namecheck_watch('by_length', 'name', 'by_length', 'by_length_name_idx');
SELECT * FROM compare('by_length');

-- A row that no partition takes is refused, at any level.
CREATE TABLE gaps (tenant int, name text, UNIQUE (tenant, name)) PARTITION BY LIST (tenant);
CREATE TABLE gaps_1 PARTITION OF gaps FOR VALUES IN (1) PARTITION BY RANGE (name);
CREATE TABLE gaps_1_low PARTITION OF gaps_1 FOR VALUES FROM (MINVALUE) TO ('m');
CREATE TABLE gaps_2 PARTITION OF gaps FOR VALUES IN (2) PARTITION BY HASH (name);
CREATE TABLE gaps_2_0 PARTITION OF gaps_2 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE gaps_3 PARTITION OF gaps FOR VALUES IN (3) PARTITION BY LIST (name);
CALL watch('gaps');
SELECT tenant, c.* FROM unnest('{1,2,3,4,NULL}'::int[]) tenant, compare('gaps', jsonb_build_object('tenant', tenant)) c;
CREATE TABLE gaps_1_high PARTITION OF gaps_1 FOR VALUES FROM ('m') TO (MAXVALUE);
SELECT * FROM compare('gaps', '{"tenant": 1}');

CREATE TABLE ranges (name text UNIQUE) PARTITION BY RANGE (name);
CREATE TABLE ranges_low PARTITION OF ranges FOR VALUES FROM (MINVALUE) TO ('m');
CREATE TABLE ranges_high PARTITION OF ranges FOR VALUES FROM ('n') TO (MAXVALUE);
CALL watch('ranges');
SELECT * FROM compare('ranges');

CREATE TABLE all_tenants (tenant int, name text, UNIQUE (tenant, name)) PARTITION BY RANGE (tenant);
CREATE TABLE any_tenant PARTITION OF all_tenants FOR VALUES FROM (MINVALUE) TO (MAXVALUE);
CALL watch('all_tenants');
SELECT tenant, c.* FROM unnest('{1,NULL}'::int[]) tenant, compare('all_tenants', jsonb_build_object('tenant', tenant)) c;

-- A name must suit every table of its namespace.
SELECT namecheck_watch('users', 'name', 'both'), namecheck_watch('generated', 'name', 'both');
SELECT name, reason FROM unnest('{a_b,bob,zed}'::text[]) name, username_check(name, 'both');
\i sql/include/cleanup.sql
