-- A bulk INSERT into one of 900 tenants, while another session does work that
-- has nothing to do with it.  The tenant has rules and a reservation.

CALL add_tenants(900);
CALL create_table('unwatched');
SELECT namecheck_set_rules('tenant1', max_length => 40), namecheck_reserve('{admin}', 'tenant1');
SELECT namecheck_rebuild('tenant1', capacity => 100000 * (:rounds + 1)), namecheck_rebuild('namecheck_reservation');
CALL connect_to('other');

CREATE PROCEDURE race_inserts(work text, rounds int, statement text, rate int)
LANGUAGE plpgsql AS $$
DECLARE
    contender text;
    target text;
BEGIN
    FOR round IN 1 .. rounds LOOP
        FOREACH contender IN ARRAY '{unwatched, watched}'::text[] LOOP
            target := CASE contender WHEN 'watched' THEN 'tenant1' ELSE contender END;

            -- So that no turn pays for the one before it.
            EXECUTE format('INSERT INTO %I VALUES (%L)', target, 'user' || nextval('serial_number'));
            COMMIT;

            CALL start_stream(statement, rate);
            CALL time_once(work, contender, round, 2e4, format(
                'INSERT INTO %I SELECT md5(%L || n) FROM generate_series(1, 20000) n',
                target, work || round || ':'));
            COMMIT;
            CALL stop_stream();
        END LOOP;
    END LOOP;
END $$;

CALL race_inserts('beside nothing', :rounds, 'SELECT', 1);
CALL race_inserts('beside reservations', :rounds, reservation('tenant2'), 300);
CALL race_inserts('beside functions', :rounds,
    'CREATE FUNCTION pg_temp.passing() RETURNS int RETURN 1; DROP FUNCTION pg_temp.passing', 1000);
CALL race_inserts('beside tables', :rounds, 'CREATE TEMP TABLE passing (n int) ON COMMIT DROP', 300);
CALL race_inserts('beside roles', :rounds, 'CREATE ROLE passing; DROP ROLE passing', 300);
