-- Both tables get the same rows from a file, in many short turns.

SELECT pg_prewarm('numbers_username');

-- Room for all that is to come, so that no worker disturbs the timing.
SELECT namecheck_rebuild('numbers', capacity => :names + :names / 4 + 2000000);
SELECT setseed(0);

CREATE PROCEDURE race_copies(rounds int) LANGUAGE plpgsql AS $$
DECLARE
    file text := current_setting('data_directory') || '/rows';
    tables text[] := '{numbers, unwatched}';
BEGIN
    FOR round IN 0 .. rounds LOOP
        EXECUTE format('COPY (SELECT n, (random() * 1e15)::bigint || ''x'' || n
                              FROM generate_series(1, 20000) n) TO %L', file);
        FOR i IN round .. round + 1 LOOP
            CALL time_once('copy', tables[i % 2 + 1], round, 2e4,
                           format('COPY %I FROM %L', tables[i % 2 + 1], file));
            COMMIT;
        END LOOP;
    END LOOP;
END $$;
CALL race_copies(5 * :rounds);
