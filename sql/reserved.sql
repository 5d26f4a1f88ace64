-- Reserved names.
\i sql/include/setup.sql
CREATE TABLE users (username text UNIQUE, visits int);
INSERT INTO users VALUES ('root');
SELECT namecheck_watch('users', 'username');
\i sql/include/ask.sql

-- A list as it comes out of a file: capitals, repeats, line ends, a byte order mark.
SELECT namecheck_reserve(ARRAY[U&'\FEFFAdmin', E'admin\r', ' ROOT ', U&'jose\0301']);
SELECT namecheck_reserve('{admin}'), namecheck_reserve('{}'), namecheck_reserve('{{www}, {mail}}');
SELECT namespace, name, expires_at FROM namecheck_data.namecheck_reservation ORDER BY name;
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
SELECT count(*) FROM namecheck_data.namecheck_reservation WHERE expires_at IS NOT NULL;

-- Several calls in one statement do not trip over each other's rows.
SELECT count(namecheck_reserve(ARRAY['brief' || i], expires_at => '2000-01-01')) FROM generate_series(1, 3) i;
SELECT name FROM namecheck_data.namecheck_reservation WHERE expires_at IS NOT NULL;
BEGIN READ ONLY;
SELECT namecheck_reserve('{www}');
ROLLBACK;
SELECT namecheck_reserve('{www}');

-- They apply in every scope.
CREATE TABLE members (team int, handle text, UNIQUE (team, handle));
SELECT namecheck_watch('members', 'handle', 'other');
SELECT team, reason FROM generate_series(1, 2) team,
                         username_check('eve', 'other', jsonb_build_object('team', team));

-- They apply to the name as it would be stored.
CREATE TABLE codes (code char(8) UNIQUE);
SELECT namecheck_watch('codes', 'code', 'codes'), namecheck_reserve('{admin}', 'codes');
SELECT reason, username_maybe_taken('admin  ', 'codes') FROM username_check('admin  ', 'codes');

-- Case is folded in full, whatever the locale.
SELECT namecheck_reserve('{Straße, ΟΔΟΣ, Über*}');
SELECT * FROM ask('STRASSE', 'straße', 'οδος', 'οδοσ', 'ÜBERALL', 'uberall');

-- A row that is not stored folded counts, and is replaced or removed by any spelling.
INSERT INTO namecheck_data.namecheck_reservation VALUES ('default', 'fuß'), ('default', 'Maß*'), ('default', 'Ölberg');
SELECT * FROM ask('FUSS', 'fuß', 'fussy', 'massive', 'ölberg');
SELECT namecheck_unreserve('{FUSS, mass*}'), namecheck_reserve('{ÖLBERG}', expires_at => now() - interval '1 second');
SELECT * FROM ask('fuß', 'maße', 'Ölberg');

-- With look-alikes, they match loosely.
SELECT namecheck_reserve('{admin, no-reply, مدیر, support*, *_bot, team1*, *__*, shop*sale}');
CREATE VIEW lookalikes AS
SELECT * FROM ask('adm1n', '4dmin', 'ad.min', 'аdmin', 'ÁDMIN', 'noreply', 'no_reply', U&'مد\200Cیر', 'supp0rt2',
                  'my.b0t', 'team.1.x', 'sh0p_on_s4le', 'admins', 'robots', 'teamlead', 'a_b');
SELECT count(*) FROM lookalikes WHERE reason = 'available';
CREATE INDEX ON users (username_skeleton(username));
SELECT namecheck_set_option('lookalikes', 'on'), namecheck_unreserve('{*bot}');
SELECT name = ANY ('{admins, robots, teamlead, a_b}') AS innocent, reason, agreed, count(*)
FROM lookalikes GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
SELECT * FROM ask('robot', 'a__b');
BEGIN;
SELECT namecheck_unreserve('{admin}'), namecheck_reserve('{owner}');
SELECT * FROM ask('adm1n', '0wner');
ROLLBACK;
SELECT * FROM ask('adm1n', '0wner');
SELECT namecheck_unreserve('{adm1n}');
SELECT namecheck_set_option('lookalikes', NULL);

-- Entries that are unlikely to do what was meant get a warning.
SELECT namecheck_set_rules('warned');
SELECT namecheck_reserve(ARRAY['admin,staff', '"root"', 'help # keep', U&'www\200F', '# comment', 'a;b', 'bad word',
                               'josé', 'café*', 'me', 'Fine', 'a.b*'], 'warned');
SELECT namecheck_reserve('{f**k, ***, *, *a*, a*, *ab*}', 'warned');
SELECT namecheck_reserve('{fine, newer, a.b*}', 'warned', now() + interval '1 day');
SELECT namecheck_reserve('{fine}', 'warned', now() + interval '2 days');

-- A bad list reserves nothing.
CALL fails('22004', $$SELECT namecheck_reserve('{fine, NULL}')$$);
CALL fails('22023', $$SELECT namecheck_reserve('{fine, " "}')$$);
CALL fails('22023', $$SELECT namecheck_reserve(ARRAY[E'admin\r\nroot'])$$);
CALL fails('22001', $$SELECT namecheck_reserve(ARRAY['fine', repeat('a', 1001)])$$);
CALL fails('22004', $$SELECT namecheck_reserve(NULL)$$);
CALL fails('22004', $$SELECT namecheck_unreserve('{fine}', NULL)$$);
SELECT * FROM ask('fine');
\i sql/include/cleanup.sql
