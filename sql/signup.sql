-- Faults that sign-up forms have shipped, and names at the extremes.
\i sql/include/setup.sql
CREATE TABLE users (username text);
CREATE UNIQUE INDEX ON users (lower(username));
INSERT INTO users VALUES ('maple'), ('müller'), ('bob'), ('abcd_ef');
SELECT namecheck_watch('users', 'username'), namecheck_reserve('{admin, a_b, 100%, root}');

CREATE FUNCTION ask(name text, OUT reason text, OUT message text, OUT insert_agrees boolean)
LANGUAGE sql AS $$
    SELECT reason, message, reason = outcome(format('INSERT INTO users VALUES (%L)', name))
    FROM username_check(name)
$$;

-- With no rules: the index decides about case, and reservations ignore it.
SELECT name, ask.* FROM unnest('{Maple, ADmiN, a_b, axb, 100%, 1000, degroot, a!b, ""}'::text[]) name, ask(name);
SELECT insert_agrees FROM ask('MÜLLER');
SELECT username_maybe_taken('ADmiN');

-- The owner can change the case of their own name, but not take another's.
SELECT name, reason FROM unnest('{Bob, bob, Maple, admin}'::text[]) name,
                         username_check(name, current_name => 'bob');

-- The column is shorter than the name.
CREATE TABLE narrow (username varchar(20) UNIQUE);
SELECT namecheck_watch('narrow', 'username', 'narrow');
SELECT length(name), reason, message
FROM unnest(ARRAY[repeat('a', 20), repeat('a', 21), repeat('ü', 20), repeat('ü', 21)]) name,
     username_check(name, 'narrow');

-- A key that no B-tree could hold is too long, unless it compresses.
SELECT length(name), ask.*
FROM unnest(ARRAY[noise(2692), noise(2693), noise(9000), repeat('a', 9000), repeat('a', 1000000)]) name,
     ask(name);
SELECT reason, message, username_maybe_taken(name), length(username_normalize(name))
FROM repeat('a', 2000000) name, username_check(name);

-- Null is not a name.
SELECT username_maybe_taken(NULL), usernames_maybe_taken(NULL), username_available(NULL),
       username_normalize(NULL), (SELECT count(*) FROM username_suggest(NULL)) AS suggestions;
SELECT * FROM username_check(NULL);
SELECT * FROM username_check('eve', NULL);
SELECT * FROM username_check('eve', scope => NULL);

-- With the default rules
SELECT namecheck_set_rules();
SELECT typed, ask.*
FROM (VALUES ('a!b', 'a!b'), ('30 letters', repeat('a', 30)), ('31 letters', repeat('a', 31)),
             ('one emoji', U&'\+01F600'),
             ('nothing', ''), ('newline', E'eve\n'), ('space', 'eve adams'), ('capital', 'Eve'),
             ('Kelvin sign', U&'\212Aate'), ('Kelvin sign, tidied', username_normalize(U&'\212Aate')),
             ('Cyrillic a', U&'\0430dmin'), ('zero-width space', U&'ad\200Bmin'),
             ('right-to-left override', U&'eve\202E'),
             ('.bob', '.bob'), ('bob_', 'bob_'), ('b..ob', 'b..ob'), ('b-_ob', 'b-_ob'), ('b.o-b', 'b.o-b'),
             ('from a phone, tidied', username_normalize(' Eve '))) v (typed, name), ask(name);
SELECT username_normalize(' Bob ');
SELECT reason, message FROM username_check(repeat('a', 2000000));

-- A suggestion is cut to fit, but not so that it ends in a separator.
SELECT namecheck_set_rules(max_length => 7);
SELECT reason, insert_agrees, count(*) FROM username_suggest('abcd_ef', 100) name, ask(name) GROUP BY 1, 2;
\i sql/include/cleanup.sql
