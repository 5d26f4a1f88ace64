-- The options languages and mixed_scripts, and a name's structure, in a server.
\i sql/include/setup.sql
CREATE TABLE users (username text UNIQUE, visits int DEFAULT 0);
INSERT INTO users VALUES ('marten'), (U&'m\0430rten'), ('12سارا'), (U&'\0E01\0E49\0E49\0E2D\0E07'), (U&'mu\0308ller');
SELECT namecheck_watch('users', 'username');

-- A name as it was typed: what it is tidied to, and what a check and a write say.
CREATE FUNCTION typed(VARIADIC names text[]) RETURNS TABLE (name text, checked text, written text) LANGUAGE sql AS $$
    SELECT name, reason, outcome(format('INSERT INTO users VALUES (%L)', name))
    FROM unnest(names) typed, username_normalize(typed) name, username_check(name)
$$;
\pset format unaligned

CALL fails('22023', $$SELECT namecheck_set_option('languages', 'en, jp')$$);
CALL fails('22023', $$SELECT namecheck_set_option('languages', '')$$);
CALL fails('22023', $$SELECT namecheck_set_option('mixed_scripts', 'sometimes')$$);

-- With no rules, languages bring the default ones, for as long as they are set.
SELECT namecheck_set_option('mixed_scripts', 'off'), namecheck_rules();
SELECT namecheck_set_option('languages', 'de-AT');
SELECT namecheck_rules() - 'messages' AS rules;
SELECT * FROM typed('Jürgen', 'ＴＡＲＯ１２', 'josé!', 'öl', 'łukasz');
SELECT namecheck_set_option('languages', NULL), namecheck_rules();

-- They add to the rules, whichever was set first.
SELECT namecheck_set_option('languages', 'tr, fa, ru, th, uk');
SELECT namecheck_set_rules(min_length => 2, separators => '._''');
SELECT * FROM typed('İrem', 'IŞIK', 'd’arcy', 'Мар’яна', 'علي', 'كاوه١٣٧٠', U&'رضا\200Cپور', 'ก้อง', 'Ян');

-- Structure.  The verdict points at the character.
SELECT * FROM typed(U&'p\0430ypal', 'سارا۱2', 'ali_علی', '7سارا', U&'\0E49\0E01', U&'\0E01' || repeat(U&'\0E49', 20));
SELECT username_explain(name) ->> 'position' AS position, message
FROM unnest(ARRAY[U&'p\0430ypal', 'سارا۱2', U&'pay\200Cpal']) name, username_check(name);

-- Names that were there stay, and the audit lists them.
UPDATE users SET visits = visits + 1, username = username;
SELECT name, reason FROM namecheck_audit() ORDER BY name COLLATE "C";

-- mixed_scripts lifts the rules on scripts, digits and direction, and no others.
SELECT namecheck_set_option('mixed_scripts', 'on');
SELECT * FROM typed(U&'p\0430ypal', 'سارا۱2', 'ali_علی', '7سارا', U&'\0E49\0E01');
SELECT namecheck_set_option('mixed_scripts', NULL), namecheck_set_option('languages', NULL);

-- Structure applies to a written alphabet too, whose ranges mean what they say.
SELECT namecheck_set_rules(alphabet => U&'a-z\0430-\044F\0900-\095F\2020-\206F\F900-\FAFF');
SELECT namecheck_rules() -> 'ranges' AS ranges;
SELECT reason FROM unnest(ARRAY['सुनीता', '가나다', U&'p\0430ypal', U&'abc\202Edef', U&'\095Bोया']) name, username_check(name);

\pset format aligned
\i sql/include/cleanup.sql
