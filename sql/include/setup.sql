\set ECHO none
-- Helpers, in a schema for the including test, which cleanup.sql drops.
\pset footer off
\pset null (null)
\set SHOW_CONTEXT never
SET client_encoding = UTF8;
CREATE SCHEMA app;
SET search_path = app, public;

-- Runs a statement that must fail in a given way, and shows the error.
CREATE PROCEDURE fails(expected text, statement text) LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    hint text;
    broken text;
BEGIN
    EXECUTE statement;
    RAISE WARNING 'WRONG: it succeeded';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL,
        hint = PG_EXCEPTION_HINT, broken = CONSTRAINT_NAME;
    IF SQLSTATE <> expected THEN
        RAISE WARNING 'WRONG: the SQLSTATE is %', SQLSTATE;
    END IF;
    RAISE NOTICE '%', concat_ws(E'\n  ', SQLERRM, 'detail: ' || nullif(detail, ''),
        'hint: ' || nullif(hint, ''), 'constraint: ' || nullif(broken, ''));
END $$;

-- What a write would meet, as one of username_check's reasons.  It is undone.
CREATE FUNCTION outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    broken text;
BEGIN
    EXECUTE statement;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION
    WHEN SQLSTATE 'UNDO0' THEN RETURN 'available';
    WHEN unique_violation OR exclusion_violation THEN RETURN 'taken';
    WHEN string_data_right_truncation OR program_limit_exceeded THEN RETURN 'too_long';
    WHEN check_violation THEN
        GET STACKED DIAGNOSTICS broken = CONSTRAINT_NAME;
        RETURN substring(broken FROM '^namecheck_(.*)');
END $$;

-- The status of the test's own sources, without those of the extension's tables.
CREATE VIEW watched AS
SELECT * FROM namecheck_status WHERE namespace NOT IN ('namecheck_reservation', 'namecheck_hold');

-- A name that does not compress.
CREATE FUNCTION noise(length int) RETURNS text LANGUAGE sql
RETURN (SELECT left(string_agg(encode(sha256(int4send(i)), 'hex'), ''), length)
        FROM generate_series(0, length / 64) i);
\set ECHO all
