-- The means of timing.

CREATE EXTENSION namecheck;
CREATE EXTENSION pg_prewarm;

-- "ns" is the time for one unit of the work: a name, a row or a round trip.
-- Where the report's label says so, it is a number of bytes.
CREATE TABLE sample (work text, contender text, round int, ns float8);
CREATE TABLE fact (id serial, fact text, value text);

CREATE PROCEDURE time_once(work text, contender text, round int, units float8, statement text)
LANGUAGE plpgsql AS $$
DECLARE
    started timestamptz := clock_timestamp();
BEGIN
    EXECUTE statement;
    INSERT INTO sample VALUES (work, contender, round,
        extract(epoch FROM clock_timestamp() - started) * 1e9 / units);
END $$;

-- Contenders come as name, statement, name, statement.  Round 0 warms up.
CREATE PROCEDURE race(work text, rounds int, units float8, VARIADIC contenders text[])
LANGUAGE plpgsql AS $$
BEGIN
    FOR round IN 0 .. rounds LOOP
        FOR i IN 1 .. cardinality(contenders) BY 2 LOOP
            CALL time_once(work, contenders[i], round, units, contenders[i + 1]);
            COMMIT;
        END LOOP;
    END LOOP;
END $$;

-- pgbench's log of one round.
CREATE UNLOGGED TABLE trip (microseconds float8, script int);

CREATE PROCEDURE record_trips(work text, round int, statistic text, scripts text)
LANGUAGE sql AS $$
    INSERT INTO sample
    SELECT work, split_part(scripts, ' ', script + 1), round,
           1000 * CASE statistic
               WHEN 'avg' THEN avg(microseconds)
               ELSE percentile_cont(0.99) WITHIN GROUP (ORDER BY microseconds) END
    FROM trip GROUP BY script;
    TRUNCATE trip;
$$;

-- So that EXISTS means one probe of the index for each name, as a check does.
ALTER DATABASE :"DBNAME" SET enable_hashjoin = off;
ALTER DATABASE :"DBNAME" SET enable_mergejoin = off;
ALTER DATABASE :"DBNAME" SET enable_memoize = off;
