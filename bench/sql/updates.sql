-- Updates of another column, in many short turns that swap their order.

CREATE PROCEDURE race_updates(work text, rounds int, step int) LANGUAGE plpgsql AS $$
DECLARE
    tables text[] := '{idle, watched}';
    before pg_lsn;
BEGIN
    FOR round IN 0 .. rounds LOOP
        FOR i IN round .. round + 1 LOOP
            before := pg_current_wal_insert_lsn();
            CALL time_once(work, tables[i % 2 + 1], round, 1e4,
                           format('UPDATE %I SET last_seen = last_seen + 1
                                   WHERE id = ANY (ARRAY(SELECT generate_series(%s, 200000, %s) LIMIT 10000))',
                                  tables[i % 2 + 1], CASE step WHEN 1 THEN round % 20 * 10000 ELSE round % 20 END + 1, step));
            COMMIT;
            INSERT INTO sample VALUES (work || ', WAL', tables[i % 2 + 1], round,
                                       (pg_current_wal_insert_lsn() - before) / 1e4);
        END LOOP;
    END LOOP;
END $$;

-- A page has room for a twentieth of its rows again, but not for them all.
CALL race_updates('scattered update', 10 * :rounds, 20);
CALL race_updates('dense update', 10 * :rounds, 1);
