-- namecheck_watch, and a session's first check, in this database of 1,000 tenants
-- and in the database "few", of 10.

CALL add_tenants(1000);
CALL connect_to('many');
CALL connect_to('few', 'few');
SELECT dblink_exec('few', 'CALL add_tenants(10)');

CREATE PROCEDURE time_remotely(work text, contender text, round int, connection text, statement text)
LANGUAGE plpgsql AS $$
BEGIN
    CALL time_once(work, contender, round, 1,
                   format('SELECT FROM dblink(%L, %L) AS result (answer text)', connection, statement));
END $$;

CREATE PROCEDURE race_databases(rounds int) LANGUAGE plpgsql AS $$
DECLARE
    contender text;
BEGIN
    FOR round IN 0 .. rounds LOOP
        FOREACH contender IN ARRAY '{many, few}'::text[] LOOP
            CALL connect_to('new', CASE contender WHEN 'few' THEN 'few' ELSE current_database() END);
            CALL time_remotely('first check', contender, round, 'new',
                               $q$SELECT username_available('nobody', 'tenant5')$q$);
            PERFORM dblink_disconnect('new');

            PERFORM dblink_exec(contender, $q$CALL create_table('newcomer')$q$);
            CALL time_remotely('watch', contender, round, contender,
                               $q$SELECT namecheck_watch('newcomer', 'username', 'newcomer')$q$);
            PERFORM dblink_exec(contender, 'DROP TABLE newcomer');
            COMMIT;
        END LOOP;
    END LOOP;
END $$;
CALL race_databases(5 * :rounds);
