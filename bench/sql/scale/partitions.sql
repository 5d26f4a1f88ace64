-- Exact checks on a table of 2,000 partitions, each in its own transaction.
-- Even numbers are taken and odd ones free.

CREATE TABLE parted (username varchar(40) UNIQUE) PARTITION BY HASH (username);
SELECT format('CREATE TABLE part%1$s PARTITION OF parted FOR VALUES WITH (MODULUS 2000, REMAINDER %1$s)', n)
FROM generate_series(0, 1999) n \gexec
INSERT INTO parted SELECT 2 * n FROM generate_series(1, 100000) n;
VACUUM (FREEZE, ANALYZE) parted;

CALL add_tenants(1);
SELECT namecheck_watch('parted', 'username', 'parted');
SELECT namecheck_reserve('{admin}', 'parted'), namecheck_rebuild('namecheck_reservation');
SELECT namecheck_rebuild('parted');
CALL connect_to('other');
SELECT setseed(0);

\set available 'SELECT username_available($1, ''parted'')'
\set exists 'SELECT EXISTS (SELECT FROM parted WHERE username = $1)'

-- Record the mean and the slowest of the checks that start within so many
-- seconds, or with none given, while the other session is busy.
CREATE PROCEDURE time_checks(work text, contender text, round int, statement text, seconds float8)
LANGUAGE plpgsql AS $$
DECLARE
    began timestamptz := clock_timestamp();
    started timestamptz;
    times float8[] := '{}';
BEGIN
    LOOP
        started := clock_timestamp();
        EXECUTE statement USING ceil(200000 * random())::text;
        COMMIT;
        times := times || ns_since(started);
        EXIT WHEN coalesce(ns_since(began) > seconds * 1e9, dblink_is_busy('other') = 0);
    END LOOP;
    INSERT INTO sample
    SELECT work, contender, round, avg(ns) FROM unnest(times) ns UNION ALL
    SELECT work || ', slowest', contender, round, max(ns) FROM unnest(times) ns;
    COMMIT;
END $$;

-- So that no round pays for the one before it.
CREATE PROCEDURE warm_up(statement text) LANGUAGE plpgsql AS $$
BEGIN
    FOR n IN 1 .. 10000 LOOP
        EXECUTE statement USING (2 * n)::text;
    END LOOP;
    COMMIT;
END $$;

CREATE PROCEDURE race_beside_reservations(rounds int, statement text) LANGUAGE plpgsql AS $$
DECLARE
    contender text;
    namespace text;
BEGIN
    FOR round IN 1 .. rounds LOOP
        FOREACH contender IN ARRAY '{quiet, reserving, reserving its own}'::text[] LOOP
            namespace := CASE contender WHEN 'reserving' THEN 'tenant1' ELSE 'parted' END;
            CALL warm_up(statement);
            CALL start_stream(CASE contender WHEN 'quiet' THEN 'SELECT' ELSE reservation(namespace) END, 100);
            CALL time_checks('partitions', contender, round, statement, 0.5);
            CALL stop_stream();
        END LOOP;
    END LOOP;
END $$;

-- VACUUM and ANALYZE tell other sessions only of tables whose figures changed.
CREATE PROCEDURE time_beside_vacuum(contender text, round int, statement text) LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO parted SELECT 'new' || nextval('serial_number') FROM generate_series(1, 4000);
    CALL warm_up(statement);
    PERFORM dblink_send_query('other', 'VACUUM ANALYZE parted');
    CALL time_checks('vacuum', contender, round, statement, NULL);
    CALL finish_other();
END $$;

CALL race_beside_reservations(:rounds, :'available');

SELECT format('CALL time_beside_vacuum(%L, %s, %L)', contender, round, statement)
FROM generate_series(1, least(:rounds, 3)) round,
     (VALUES ('available', :'available'), ('index', :'exists')) AS turn (contender, statement)
ORDER BY round, contender \gexec
