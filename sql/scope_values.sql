-- A scope's JSON value means what it would as a literal of the column's type.
\i sql/include/setup.sql

-- Integers at the edges of each base-10000 digit, and of each type.
CREATE TABLE numbers AS
SELECT DISTINCT sign * (edge + step) AS n
FROM (SELECT trunc(10::numeric ^ i) FROM generate_series(0, 20) i
      UNION VALUES (2147483648), (9223372036854775808), (18446744073709551616), (100000001)) edges (edge),
     generate_series(-2, 1) step, unnest('{1, -1}'::int[]) sign;

-- Returns the numbers that a check misreads.  Each scope has only its own number as a name.
CREATE FUNCTION misread(type regtype, col text, highest numeric) RETURNS SETOF numeric LANGUAGE plpgsql AS $$
DECLARE
    number numeric;
    scope jsonb;
BEGIN
    EXECUTE format('CREATE TABLE %1$I (%1$I %2$s, name text, UNIQUE (%1$I, name))', col, type);
    EXECUTE format('INSERT INTO %I SELECT n, n FROM numbers WHERE n BETWEEN -$1 - 1 AND $1', col) USING highest;
    PERFORM namecheck_watch(col::regclass, 'name', col);
    FOR number, scope IN SELECT n, jsonb_build_object(col, n) FROM numbers LOOP
        BEGIN
            CONTINUE WHEN username_available((number + 1)::text, col, scope)
                AND NOT username_available(number::text, col, scope);
        EXCEPTION WHEN numeric_value_out_of_range THEN
            CONTINUE WHEN number NOT BETWEEN -highest - 1 AND highest;
        END;
        RETURN NEXT number;
    END LOOP;
END $$;

-- The columns' names differ in length, since jsonb aligns a number after its key.
SELECT misread('int', col, 2147483647) FROM unnest('{a, org}'::text[]) col;
SELECT misread('bigint', col, 9223372036854775807) FROM unnest('{id, team}'::text[]) col;
CALL fails('22P02', $$SELECT username_available('1', 'id', '{"id": 1.5}')$$);
CALL fails('22023', $$SELECT username_available('1', 'id', '{"ix": 1}')$$);

-- A varchar's limit applies as in an INSERT.
CREATE TABLE sites (site varchar(3), name text, UNIQUE (site, name));
INSERT INTO sites VALUES ('abc', 'ann'), ('', 'ann'), ('12', 'ann');
SELECT namecheck_watch('sites', 'name', 'sites');
SELECT scope, username_available('ann', 'sites', scope)
FROM unnest(ARRAY['{"site": "abc"}', '{"site": "abc  "}', '{"site": "ab"}', '{"site": ""}', '{"site": 12}']::jsonb[]) scope;
CALL fails('22001', $$SELECT username_available('ann', 'sites', '{"site": "abcd"}')$$);
\i sql/include/cleanup.sql
