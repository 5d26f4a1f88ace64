-- Suggestions.  They are random, so this shows what must hold of any of them.
\i sql/include/setup.sql
CREATE TABLE users (username varchar(24));
CREATE UNIQUE INDEX ON users (lower(username));
INSERT INTO users VALUES ('alice'), ('john.smith'), ('bob1990'), ('max');
INSERT INTO users SELECT 'max' || i FROM generate_series(1, 9999) i;
SELECT namecheck_watch('users', 'username'), namecheck_set_rules(), setseed(0.5);

-- "insertable" is for all of them at once, so they are distinct to the index.
CREATE FUNCTION review(name text, wanted int, pattern text,
                       OUT offered bigint, OUT insertable boolean, OUT unlike text[])
LANGUAGE sql AS $$
    SELECT count(*),
           outcome(format('INSERT INTO users SELECT unnest(%L::text[])', array_agg(s))) = 'available',
           coalesce(array_agg(s) FILTER (WHERE s !~ pattern), '{}')
    FROM username_suggest(name, wanted) s
$$;

SELECT name, review.*
FROM (VALUES ('alice', 5, '^alice_?[0-9]{1,3}$'),
             ('alice', 100, 'alice'), (' Alice ', 5, 'alice'), ('@alice', 5, 'alice'),
             ('john.smith', 10, 'john|smith'), ('John Smith', 10, 'john|smith'),
             ('..john__smith..', 10, 'john|smith'), ('O''Brien', 5, 'brien'),
             ('bob1990', 10, '^bob1990_[0-9]+$'), ('r2d2', 10, 'r2d2'),
             ('averyveryverylongnamethatgoeson1990', 10, '^avery[a-z]+1990(_[0-9]+)?$'),
             ('a', 5, 'a'), ('12345', 5, '12345'),
             ('averyveryverylongnamethatgoesonandon', 20, '^averyveryverylong'),
             ('max', 5, 'max'), ('max', 100, 'max'),
             ('', 5, ''), ('___', 5, ''), ('!?', 5, ''), ('alice', 0, '')) v (name, wanted, pattern),
     review(name, wanted, pattern);
SELECT * FROM review(repeat('ab', 1000000), 5, 'abab');
SELECT count(*) AS by_default FROM username_suggest('alice');

-- A name that only needs tidying comes first, and the name itself never.
SELECT * FROM username_suggest(' Eve Adams ', 1);
SELECT count(*) FROM username_suggest('eve', 100) s WHERE s = 'eve';

-- Letters are respelled, and punctuation and an e-mail's domain go.  No letter is dropped.
SELECT typed, (SELECT username_suggest(typed, 1)) AS first
FROM unnest(ARRAY['José García', 'eve@example.com', 'Łukasz', 'Michał', 'Strauß', 'Søren', 'Þór Ægisson', 'Işık',
                  'İpek', 'Nguyễn Đức', 'Əli', 'Женя Щукина', 'Їжак', 'Ђорђе', 'Әлия', 'Γιώργος Παππούς', 'Արամ', 'ნინო',
                  'علی ۱۳۷۰', 'שרה', 'יעל', 'ノリコ', 'प्रिया', 'கமலா', 'さくら', 'きょうこ', 'ショッピング', 'ｻｸﾗ', '김민준', 'สมชาย', 'ሰላም',
                  'Ｅｖｅ２', U&'\0440eter', 'eve™ 😀', '山田', 'eve山', '山eve']) typed;

-- So they are in other alphabets, from other keyboards.
CREATE FUNCTION first_in(alphabet text, typed text) RETURNS text LANGUAGE sql AS $$
    SELECT namecheck_set_rules(alphabet => alphabet);
    SELECT username_suggest(typed, 1);
$$;
BEGIN;
SELECT typed, first_in(alphabet, typed)
FROM (VALUES ('آ-غف-قل-وپچژکگی۰-۹', U&'\0643\064Aان\0661\0669'), ('آ-غف-قل-وپچژکگی۰-۹', 'سـارا 70'),
             ('ء-غف-ي٠-٩', U&'\06A9ر\06CCم\06F4'), ('а-я', 'Пётр'), ('а-я', 'Ivan'), ('а-я', U&'ceргей'),
             ('ぁ-ん', 'サクラ'), ('ऀ-ॿ', 'राम 12'), ('a-zA-Z', 'Łukasz Żak'), ('A-Z', 'Strauß'),
             ('a-zäöüß', 'Jürgen Ødegård')) v (alphabet, typed);
ROLLBACK;

-- The language of the site, or else of the person, says how.
BEGIN;
SET LOCAL namecheck.language = 'de-CH';
SELECT username_suggest('Jörg Müller', 1);
SELECT namecheck_set_option('languages', 'uk');
INSERT INTO users VALUES ('галина');
SELECT username_suggest('Галина', 1);
ROLLBACK;

-- A name in two parts is rearranged, and no number is a loaded one.
SELECT array_agg(s) @> '{smith.john, j.smith}' AS rearranged,
       count(*) FILTER (WHERE s ~ '[a-z.](14|18|69|88)$') AS loaded
FROM generate_series(1, 20) i, username_suggest('john.smith', 20 + 0 * i) s;

-- None is a taken name but for separators, whichever name that is.
INSERT INTO users SELECT 'ann.lee-' || i FROM generate_series(10, 99) i;
INSERT INTO users VALUES ('leeann'), ('a-lee'), ('ann-lee');
SELECT typed, count(*) AS offered,
       count(*) FILTER (WHERE translate(s, '._-', '') IN (SELECT translate(username, '._-', '') FROM users)) AS too_near
FROM unnest('{john.smith, John Smith, JohnSmith, jo.hnsmith, ann_lee}'::text[]) typed, username_suggest(typed, 20) s
GROUP BY typed ORDER BY typed COLLATE "C";

-- Two people are not offered the same list.
SELECT count(DISTINCT list) > 5 AS varied
FROM (SELECT ARRAY(SELECT username_suggest('alice') WHERE i > 0) AS list FROM generate_series(1, 10) i) l;

-- They keep clear of reservations, and give up if nothing is left.
SELECT namecheck_reserve('{alice_*, *_alice, alice1*, *staff*}');
SELECT * FROM review('alice', 20, '^alice[2-9]');
SELECT * FROM review('staff', 100, '');

-- Nothing is built on a reserved name, however it is dressed or cut.
SELECT namecheck_reserve('{admin, me}');
SELECT name, offered
FROM unnest('{admin, Admin, admin1, admin_7, ad.min, ádmin, admin@example.com, me, badminton}'::text[]) name,
     review(name, 10, '');
BEGIN;
SELECT namecheck_set_rules(max_length => 7);
SELECT count(*) > 0 AS offered, count(*) FILTER (WHERE s ~ '^admin[0-9]') AS reserved FROM username_suggest('admins', 20) s;
ROLLBACK;

BEGIN;
SELECT namecheck_set_option('pattern', '.*[0-9]');
SELECT offered AS on_a_reserved_name_that_breaks_the_pattern FROM review('admin', 10, '');
SELECT namecheck_set_option('pattern', '[a-z0-9]*');
SELECT * FROM review('Eve Adams', 10, '^eveadams[0-9]*$');
ROLLBACK;

-- They follow other rules, or none.
SELECT namecheck_set_rules(alphabet => 'a-z', separators => '');
SELECT * FROM review('max', 20, '^[a-z]*max[a-z]*$');
SELECT namecheck_set_rules(min_length => 12, separators => '-');
SELECT * FROM review('max', 20, 'max');
SELECT namecheck_set_rules(max_length => 4);
SELECT * FROM review('alice', 20, '^a');
SELECT namecheck_set_rules(min_length => 1, max_length => 1);
SELECT * FROM review('alice', 20, '^a$');
SELECT namecheck_drop_rules();
SELECT * FROM review('Max', 20, 'Max');

-- They are for one scope.
CREATE TABLE members (team int, handle text, UNIQUE (team, handle));
INSERT INTO members VALUES (1, 'eve');
SELECT namecheck_watch('members', 'handle', 'members');
SELECT team, s = 'eve' AS offers_eve
FROM generate_series(1, 2) team, username_suggest(' eve', 1, 'members', jsonb_build_object('team', team)) s;

-- Where addresses are kept, only the one that was typed is offered, tidied.
CREATE TABLE accounts (email text UNIQUE, login text UNIQUE);
INSERT INTO accounts VALUES ('pat@example.org', 'pat@example.org');
SELECT namecheck_watch('accounts', 'email', 'email'), namecheck_watch('accounts', 'login', 'login');
SELECT ns, typed, ARRAY(SELECT username_suggest(typed, 5, ns)) AS offered
FROM unnest('{email, login}'::text[]) ns, unnest(ARRAY['pat@example.org', ' kim@example.org', ' kim@']) typed;
SELECT ns, (SELECT count(*) FROM username_suggest('pat', 5, ns)) FROM unnest('{email, login}'::text[]) ns;

CALL fails('22023', $$SELECT username_suggest('alice', 101)$$);
CALL fails('22023', $$SELECT username_suggest('alice', -1)$$);

-- The count may be a bigint. Every other call still means the function with an integer.
SELECT count(*) FROM username_suggest('alice'::text, 3::bigint);
SELECT count(*) FROM username_suggest('eve', count => 2::bigint, namespace => 'members', scope => '{"team": 1}');
CALL fails('22023', $$SELECT username_suggest('alice', 4294967297)$$);
CREATE FUNCTION count_type(arguments text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE OR REPLACE TEMP VIEW call AS SELECT FROM username_suggest(%s)', arguments);
    RETURN CASE WHEN pg_get_viewdef('call') LIKE '%namecheck_text%' THEN 'bigint' ELSE 'integer' END;
END $$;
SELECT count, string_agg(DISTINCT count_type(name || count), ' ') AS chosen
FROM unnest($${'a', 'a'::text, 'a'::varchar, 'a'::char(3), 'a'::name, "NULL"}$$::text[]) AS name,
     unnest(ARRAY['', ', 3', ', ''3''', ', NULL', ', 3::smallint', ', count => ''3''', ', namespace => ''x''',
                  ', ''3'', ''x''::varchar', ', 3::bigint']) WITH ORDINALITY AS counts (count, place)
GROUP BY count, place ORDER BY place;
SELECT count_type($$count => NULL, name => 'a'$$), count_type($$scope => '{}', count => 3::smallint, name => NULL$$);
DROP VIEW call;

-- So do a driver's untyped parameters.
PREPARE untyped AS SELECT count(*) FROM username_suggest($1, $2, $3, $4);
PREPARE named AS SELECT count(*) FROM username_suggest(count => $1, name => $2);
PREPARE typed (text, bigint) AS SELECT count(*) FROM username_suggest($1, $2);
SELECT name, parameter_types FROM pg_prepared_statements WHERE name IN ('untyped', 'named', 'typed') ORDER BY name;
EXECUTE typed('alice', 3);
\i sql/include/cleanup.sql
