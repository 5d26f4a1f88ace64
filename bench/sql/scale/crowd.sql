-- 10,000 tenants, or as many as a minute allows, and a worker that builds them.

CREATE TABLE arrival (n int, ns float8);

DO $$
DECLARE
    began timestamptz := clock_timestamp();
    started timestamptz;
BEGIN
    FOR n IN 1 .. 10000 LOOP
        started := clock_timestamp();
        CALL create_table('tenant' || n);
        PERFORM namecheck_watch(('tenant' || n)::regclass, 'username', 'tenant' || n);
        COMMIT;
        INSERT INTO arrival VALUES (n, ns_since(started));
        EXIT WHEN ns_since(began) > 60e9;
    END LOOP;
END $$;

INSERT INTO sample
SELECT 'crowd', contender, 1, percentile_cont(0.5) WITHIN GROUP (ORDER BY ns)
FROM ((SELECT 'first', ns FROM arrival ORDER BY n LIMIT 100) UNION ALL
      (SELECT 'last', ns FROM arrival ORDER BY n DESC LIMIT 100)) AS ends (contender, ns)
GROUP BY contender;

-- Reading the status asks for the builds.  Wait for them for half a minute.
ALTER DATABASE :"DBNAME" RESET namecheck.auto_rebuild;
SET namecheck.auto_rebuild = on;

DO $$
DECLARE
    started timestamptz := clock_timestamp();
BEGIN
    WHILE ns_since(started) < 30e9 AND EXISTS (SELECT FROM namecheck_status WHERE state = 'building') LOOP
        COMMIT;
        PERFORM pg_sleep(1);
    END LOOP;
    INSERT INTO fact (fact, value)
    SELECT 'of 10,000 tenants',
           format('%s added in %s s; %s ready after %s s more; %s bytes a filter',
                  count(*), (SELECT round(sum(ns) / 1e9) FROM arrival),
                  count(*) FILTER (WHERE state = 'ready'), round(ns_since(started) / 1e9), round(avg(bytes)))
    FROM namecheck_status WHERE NOT namespace ^@ 'namecheck_';
END $$;
