-- Reserved names.
\i sql/include/setup.sql
CREATE TABLE users (username text UNIQUE, visits int);
INSERT INTO users VALUES ('root');
SELECT namecheck_watch('users', 'username');

-- "agreed": the INSERT meets the same, and a reserved name is never called free.
CREATE FUNCTION ask(VARIADIC names text[]) RETURNS TABLE (name text, reason text, agreed boolean)
LANGUAGE sql AS $$
    SELECT name, reason,
           reason = outcome(format('INSERT INTO users VALUES (%L)', name)) AND
           (available OR (username_maybe_taken(name) AND (usernames_maybe_taken(ARRAY[name]))[1]))
    FROM unnest(names) name, username_check(name)
$$;

-- A list as it comes out of a file: capitals, repeats, line ends, a byte order mark.
SELECT namecheck_reserve(ARRAY[U&'\FEFFAdmin', E'admin\r', ' ROOT ', U&'jose\0301']);
SELECT namecheck_reserve('{admin}'), namecheck_reserve('{}'), namecheck_reserve('{{www}, {mail}}');
SELECT * FROM namecheck_reservation ORDER BY name;
SELECT * FROM ask('admin', 'ADMIN', 'admins', 'admi', 'josé', 'jose', 'mail');
SELECT reason, agreed FROM ask(U&'jose\0301');
SELECT * FROM username_check('admin');

-- The refusal can be told from a duplicate.
CALL fails('23514', $$INSERT INTO users VALUES ('admin')$$);
CALL fails('23514', $$UPDATE users SET username = 'admin'$$);

-- Its holder keeps a name, and may change its case.
UPDATE users SET visits = 1;
SELECT name, reason FROM unnest('{root, Root, admin}'::text[]) name,
                         username_check(name, current_name => 'root');
UPDATE users SET username = 'Root';

-- Only * is a wildcard.
SELECT namecheck_reserve(ARRAY['Staff*', '*bot', '*official*', 'a*b*c', 'x_y*', '50%*', 'c:\*', '[ab].+*']);
SELECT * FROM ask('staff', 'STAFF.eve', 'mystaff', 'robot', 'bots', 'the.official.eve', 'abc', 'a1b2c', 'acb',
                  'x_y1', 'xzy1', '50%off', '500', 'c:\dos', 'c:*', '[ab].+', 'aa');
SELECT reason, agreed FROM ask(repeat('x', 2000) || 'BOT');

-- Unreserving takes the same spellings, and treats a pattern as one entry.
SELECT namecheck_unreserve('{" ADMIN", staff*, never.reserved, m*, robot}');
SELECT * FROM ask('admin', 'staff', 'mail', 'robot');

-- Another namespace has its own.
SELECT namecheck_reserve('{eve, adam*}', 'other'), namecheck_unreserve('{mail}', 'other');
SELECT * FROM ask('eve', 'adams', 'mail');

-- Changes are transactional.
BEGIN;
SELECT namecheck_reserve('{eve, adam*}');
SAVEPOINT s;
SELECT namecheck_unreserve('{eve, adam*, mail}');
SELECT * FROM ask('eve', 'adams', 'mail');
ROLLBACK TO s;
SELECT * FROM ask('eve', 'adams', 'mail');
ROLLBACK;
SELECT * FROM ask('eve', 'adams', 'mail');

-- Reserving again replaces the expiry.
SELECT namecheck_reserve('{eve, adam*}', expires_at => now() + interval '1 day');
SELECT * FROM ask('eve', 'adams');
SELECT namecheck_reserve('{eve, adam*}', expires_at => now() - interval '1 second');
SELECT * FROM ask('eve', 'adams');

-- The clock ends a reservation, even within a transaction.
-- A look that ends after the deadline proves nothing, so it is repeated with a
-- later one.
CREATE FUNCTION reserve_briefly(OUT available boolean[], OUT deadline timestamptz)
LANGUAGE plpgsql AS $$
DECLARE
    term interval := '0.05 s';
BEGIN
    LOOP
        deadline := clock_timestamp() + term;
        PERFORM namecheck_reserve('{eve, adam*}', expires_at => deadline);
        available := ARRAY[username_available('eve'), username_available('adams')];
        EXIT WHEN clock_timestamp() < deadline;
        term := term * 2;
    END LOOP;
END $$;
BEGIN;
SELECT * FROM reserve_briefly() \gset
SELECT :'available' AS available_until_then;
SELECT pg_sleep_until(:'deadline');
SELECT * FROM ask('eve', 'adams');
COMMIT;

-- What has expired is swept out by the next reservation.
SELECT namecheck_reserve('{www}');
SELECT count(*) FROM namecheck_reservation WHERE expires_at IS NOT NULL;

-- They apply in every scope.
CREATE TABLE members (team int, handle text, UNIQUE (team, handle));
SELECT namecheck_watch('members', 'handle', 'other');
SELECT team, reason FROM generate_series(1, 2) team,
                         username_check('eve', 'other', jsonb_build_object('team', team));

-- They apply to the name as it would be stored.
CREATE TABLE codes (code char(8) UNIQUE);
SELECT namecheck_watch('codes', 'code', 'codes'), namecheck_reserve('{admin}', 'codes');
SELECT reason, username_maybe_taken('admin  ', 'codes') FROM username_check('admin  ', 'codes');

-- A bad list reserves nothing.
CALL fails('22004', $$SELECT namecheck_reserve('{fine, NULL}')$$);
CALL fails('22023', $$SELECT namecheck_reserve('{fine, " "}')$$);
CALL fails('22023', $$SELECT namecheck_reserve(ARRAY[E'admin\r\nroot'])$$);
CALL fails('22001', $$SELECT namecheck_reserve(ARRAY['fine', repeat('a', 1001)])$$);
CALL fails('22004', $$SELECT namecheck_reserve(NULL)$$);
CALL fails('22004', $$SELECT namecheck_unreserve('{fine}', NULL)$$);
SELECT * FROM ask('fine');
\i sql/include/cleanup.sql
