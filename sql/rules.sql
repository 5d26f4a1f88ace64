-- Rules: setting them, enforcing them, tidying for them, and the browser's copy.
\i sql/include/setup.sql
CREATE TABLE users (username varchar(20) UNIQUE, visits int DEFAULT 0);
SELECT namecheck_watch('users', 'username');

-- There are none until they are set.
INSERT INTO users VALUES ('x'), ('Old Name!');
SELECT namecheck_rules();
SELECT namecheck_set_rules(), namecheck_set_rules();
SELECT key, value FROM jsonb_each(namecheck_rules() - 'messages');
SELECT * FROM jsonb_each_text(namecheck_rules() -> 'messages');

-- Each kind of write is refused, with the reason as the constraint's name.
CALL fails('23514', $$INSERT INTO users VALUES ('fine'), ('ab')$$);
CALL fails('23514', $$UPDATE users SET username = 'a!b' WHERE username = 'x'$$);
CALL fails('23514', $$INSERT INTO users VALUES ('x') ON CONFLICT (username) DO UPDATE SET username = '-ab'$$);
CALL fails('23514', $$MERGE INTO users USING (VALUES ('Eve')) v (name) ON username = name
                      WHEN NOT MATCHED THEN INSERT VALUES (name)$$);
COPY users (username) FROM stdin;
fine
not fine
\.

-- Names that were there stay, cannot be had, and their rows can be updated.
UPDATE users SET visits = visits + 1, username = username;
INSERT INTO users VALUES (NULL);
SELECT *, username_available(username), username_maybe_taken(username) FROM users;
SELECT name, reason FROM unnest('{Old Name!, Old Name?}'::text[]) name,
                         username_check(name, current_name => 'Old Name!');

-- The rules judge what a BEFORE trigger has made of the name.
CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN NEW.username := username_normalize(NEW.username); RETURN NEW; END $$;
CREATE TRIGGER tidy BEFORE INSERT ON users FOR EACH ROW EXECUTE FUNCTION tidy();
INSERT INTO users VALUES (' Eve ') RETURNING username;
DROP TRIGGER tidy ON users;

-- An import can bypass them.
SET namecheck.enforce = off;
INSERT INTO users VALUES ('y');
SELECT reason FROM username_check('z');
RESET namecheck.enforce;

-- Changes are transactional, and belong to one namespace.
BEGIN;
SELECT namecheck_set_rules(min_length => 5), namecheck_set_rules('other', min_length => 9);
SELECT message FROM username_check('abcd');
SAVEPOINT s;
SELECT namecheck_drop_rules(), namecheck_drop_rules();
SELECT message FROM username_check('!');
ROLLBACK TO s;
SELECT message FROM username_check('abcd');
ROLLBACK;
SELECT message, namecheck_rules('other') FROM username_check('abcd');

-- Alphabets and separators are text, not patterns.
CREATE FUNCTION judge(alphabet text, separators text, names text[])
RETURNS TABLE (name text, message text) LANGUAGE sql AS $$
    SELECT namecheck_set_rules('default', 1, 4, alphabet, separators);
    SELECT name, message FROM unnest(names) name, username_check(name);
$$;
SELECT * FROM judge('a-c_-', '', '{-a__, d, a.b, abcab, ""}');
SELECT * FROM judge('-.*a', ' ', '{*-.a, b, "a a", "a "}');
SELECT * FROM judge('a-z', '''"\', ARRAY['o''b', 'a\b', 'a"']);
SELECT namecheck_rules() ->> 'separators' AS separators;
SELECT * FROM judge('a-z.', '.', '{a.b, a.}');

-- Lengths are in characters, and the alphabet may be saved decomposed.
SELECT * FROM judge(U&'a-zu\0308', '', '{üüüü, üüüüü, ö}');

-- A bad character comes before a length, even the column's.
SELECT * FROM judge('a-z', '', ARRAY['abcde!', repeat('a', 25) || '!']);

-- A look-alike is named, in any script, but a capital or an accent is none.
SELECT * FROM judge('a-z0-9', '-', ARRAY[U&'\041E', U&'\FF11', U&'a\2013b', 'I', 'é', U&'\3164', U&'\00A0']);

-- Another keyboard's digit is not taken for a letter.
SELECT * FROM judge('a-z0-9', '', ARRAY[U&'\06F1', U&'\0665', U&'\0966']) \g (format=unaligned)
SELECT * FROM judge('а-я', '', '{a, Я}');
SELECT * FROM judge('一-龠', '', ARRAY[U&'\30AB']);

-- An alphabet of many pieces is not listed.
SELECT * FROM judge('acegikmoqsuwyACEGIKMOQSUWY', '', ARRAY['!', E'\t']);

CALL fails('22023', $$SELECT namecheck_set_rules(min_length => 0)$$);
CALL fails('22023', $$SELECT namecheck_set_rules(min_length => 31)$$);
CALL fails('22023', $$SELECT namecheck_set_rules(max_length => 1001)$$);
CALL fails('22023', $$SELECT namecheck_set_rules(alphabet => '')$$);
CALL fails('22023', $$SELECT namecheck_set_rules(alphabet => 'z-a')$$);
CALL fails('22023', $$SELECT namecheck_set_rules(alphabet => 'a-z_-.')$$);
CALL fails('22023', $$SELECT namecheck_set_rules(alphabet => '[a-z0-9]')$$);
CALL fails('22023', $$SELECT namecheck_set_rules(alphabet => '^[a-z]+$')$$);
CALL fails('22023', $$SELECT namecheck_set_rules(alphabet => '\w')$$);
CALL fails('22023', $$SELECT namecheck_set_rules(alphabet => 'a-z, 0-9')$$);
CALL fails('22023', $$SELECT namecheck_set_rules(alphabet => E'a-z\n')$$);
CALL fails('22023', $$SELECT namecheck_set_rules(alphabet => 'A-z')$$);
CALL fails('22023', $$SELECT namecheck_set_rules(alphabet => U&'a\2013z')$$);
CALL fails('22023', $$SELECT namecheck_set_rules(separators => '[._-]')$$);
CALL fails('54000', $$SELECT namecheck_set_rules(alphabet => repeat('a', 5000))$$);
CALL fails('22004', $$SELECT namecheck_set_rules(separators => NULL)$$);
CALL fails('22004', $$SELECT namecheck_drop_rules(NULL)$$);
CALL fails('42602', $$SELECT namecheck_set_rules('')$$);
CALL fails('22023', $$INSERT INTO namecheck_rule VALUES ('restored', 3, 30, 'z-a', '')$$);
TABLE namecheck_data.namecheck_rule;

-- Tidying
SELECT namecheck_set_rules('lower'), namecheck_set_rules('mixed', alphabet => 'a-zA-Z'),
       namecheck_set_rules('german', alphabet => 'a-zäöüß'), namecheck_set_rules('greek', alphabet => 'α-ω');
SELECT ns, typed, username_normalize(name, ns) = expected AS as_expected
FROM (VALUES ('lower', 'spaces and capitals', E' \tBoB\r\n', 'bob'),
             ('lower', 'pasted spaces', U&'\FEFF\00A0bob\3000\2009', 'bob'),
             ('lower', 'inner space', 'Bob  Ross', 'bob  ross'),
             ('lower', 'only spaces', '   ', ''),
             ('lower', 'Kelvin sign', U&'\212AATE', U&'\212Aate'),
             ('lower', 'dotted capital I', U&'\0130ris', U&'i\0307ris'),
             ('lower', 'final sigma', 'ΟΔΥΣΣΕΑΣ_Σ ΑΣ.Α', 'οδυσσεας_σ ασ.α'),
             ('lower', 'composes when small', U&'J\030C', U&'\01F0'),
             ('german', 'capital sharp s', 'STRAUẞ', 'strauß'),
             ('greek', 'Ohm sign', U&'\2126Α', U&'\2126α'),
             ('greek', 'theta symbol', U&'\03F4Α', U&'\03F4α'),
             ('lower', 'full width', U&'\FF42ob', U&'\FF42ob'),
             ('mixed', 'capitals', ' BoB ', 'BoB'),
             ('mixed', 'Kelvin sign', U&'\212Aate', U&'\212Aate'),
             ('german', 'decomposed', U&'Mu\0308ller', 'müller'),
             ('no rules', 'decomposed', U&' Mu\0308ller ', 'Müller')) v (ns, typed, name, expected);

-- A folded column is judged without case, but a look-alike does not fold in.
CREATE TABLE folded (name text UNIQUE);
SELECT namecheck_watch('folded', 'name', 'lower', fold => 'upper');
INSERT INTO folded VALUES ('BOB');
SELECT reason, message FROM unnest(ARRAY['Bob', 'Eve', U&'\212Aate', U&'\017Fam']) name,
                            username_check(name, 'lower');
SET namecheck.enforce = off;
INSERT INTO folded VALUES ('A!B');
RESET namecheck.enforce;
SELECT reason FROM username_check('a!b', 'lower', current_name => 'A!b');
SELECT namecheck_rules('lower') -> 'ignore_case' AS folded, namecheck_rules() -> 'ignore_case' AS plain;
\i sql/include/cleanup.sql
