-- What the sections on scale share: tenants, and a second session that is busy.

CREATE EXTENSION dblink;

-- No worker disturbs the timing.
ALTER DATABASE :"DBNAME" SET namecheck.auto_rebuild = off;

CREATE FUNCTION ns_since(started timestamptz) RETURNS float8
RETURN extract(epoch FROM clock_timestamp() - started) * 1e9;

CREATE PROCEDURE connect_to(connection text, database text DEFAULT current_database())
LANGUAGE sql AS $$
    SELECT dblink_connect(connection, format('host=%L port=%s user=%s dbname=%s',
        current_setting('unix_socket_directories'), current_setting('port'), current_user, database));
$$;

-- A tenant is a table with one name, watched in a namespace of the same name.
CREATE PROCEDURE create_table(tenant text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %1$I (username varchar(40) UNIQUE); INSERT INTO %1$I VALUES (''first'')', tenant);
END $$;

CREATE PROCEDURE add_tenants(count int) LANGUAGE plpgsql AS $$
BEGIN
    FOR n IN 1 .. count LOOP
        CALL create_table('tenant' || n);
        PERFORM namecheck_watch(('tenant' || n)::regclass, 'username', 'tenant' || n);
        COMMIT;
    END LOOP;
    FOR n IN 1 .. count LOOP
        PERFORM namecheck_rebuild('tenant' || n);
        COMMIT;
    END LOOP;
END $$;

-- A stream commits a statement so many times a second, in the session "other".
-- It ends by itself after three seconds, which bounds work that it starves.
-- The cost of such work is then understated.

CREATE PROCEDURE stream(statement text, rate int) LANGUAGE plpgsql AS $$
DECLARE
    started timestamptz := clock_timestamp();
    done int := 0;
BEGIN
    WHILE ns_since(started) < 3e9 LOOP
        EXECUTE statement;
        COMMIT;
        done := done + 1;
        PERFORM pg_sleep(done::float8 / rate - ns_since(started) / 1e9);
    END LOOP;
END $$;

CREATE PROCEDURE start_stream(statement text, rate int) LANGUAGE sql AS $$
    SELECT dblink_send_query('other', format('CALL stream(%L, %s)', statement, rate));
    SELECT pg_sleep(0.05);
$$;

-- Wait for the other session's command, and raise its error if it had one.
CREATE PROCEDURE finish_other() LANGUAGE plpgsql AS $$
BEGIN
    BEGIN
        PERFORM FROM dblink_get_result('other') AS result (status text);
    EXCEPTION WHEN query_canceled THEN
        IF dblink_error_message('other') = 'OK' THEN
            RAISE;
        END IF;
    END;
    PERFORM FROM dblink_get_result('other') AS result (status text);
END $$;

CREATE PROCEDURE stop_stream() LANGUAGE plpgsql AS $$
BEGIN
    PERFORM dblink_cancel_query('other');
    CALL finish_other();
END $$;

CREATE SEQUENCE serial_number;

-- The statement that reserves a new name.
CREATE FUNCTION reservation(namespace text) RETURNS text
RETURN format($$SELECT namecheck_reserve(ARRAY['kept' || nextval('serial_number')], %L)$$, namespace);
