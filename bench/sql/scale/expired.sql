-- Sign-ups and reservations in turn, in a namespace where 300,000 reservations
-- have expired and been deleted, and in one that never had them.

CALL add_tenants(2);
SELECT namecheck_reserve(array_agg('gone' || n), 'tenant1', now() + interval '1 millisecond')
FROM generate_series(1, 300000) n;

-- Like a long report or a dump, this keeps the deleted rows from being cleared.
BEGIN;
SELECT pg_current_xact_id();
PREPARE TRANSACTION 'old';

-- This deletes them.
SELECT namecheck_reserve('{kept}', 'tenant1'), namecheck_reserve('{kept}', 'tenant2');

CREATE PROCEDURE race_signups(rounds int) LANGUAGE plpgsql AS $$
DECLARE
    contender text;
    tenant text;
BEGIN
    FOR round IN 0 .. rounds LOOP
        FOREACH contender IN ARRAY '{expired, fresh}'::text[] LOOP
            tenant := CASE contender WHEN 'expired' THEN 'tenant1' ELSE 'tenant2' END;
            CALL time_once('reserve after expiry', contender, round, 1, reservation(tenant));
            COMMIT;
            CALL time_once('sign-up after expiry', contender, round, 1,
                           format('INSERT INTO %I VALUES (%L)', tenant, 'user' || round));
            COMMIT;
        END LOOP;
    END LOOP;
END $$;
CALL race_signups(10 * :rounds);

ROLLBACK PREPARED 'old';
