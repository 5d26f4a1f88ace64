-- The option "pattern": a regular expression that the whole of a new name must match.
\i sql/include/setup.sql
CREATE TABLE users (name text UNIQUE, visits int DEFAULT 0);
SELECT namecheck_watch('users', 'name');
INSERT INTO users VALUES ('1999');

-- It needs no rules, and holds for checks, suggestions and writes.
SELECT namecheck_set_option('pattern', '(?!\d+$).*');
SELECT * FROM username_check('1337');
SELECT count(*) > 0 AS some, bool_and(name ~ '\D') AS right FROM username_suggest('2024', 20) name;
CALL fails('23514', $$ INSERT INTO users VALUES ('1337') $$);
CALL fails('23514', $$ UPDATE users SET name = '1337' $$);

-- A name that exists stays.
UPDATE users SET visits = 1, name = name RETURNING *;
SELECT reason FROM username_check('1999', current_name => '1999');

-- The names that a pattern lets in, and whether the write agrees.
CREATE FUNCTION try(pattern text, OUT allowed text, OUT agrees boolean) LANGUAGE sql AS $$
    SELECT namecheck_set_option('pattern', pattern);
    SELECT string_agg(to_json(name)::text, ' ') FILTER (WHERE reason = 'available'),
           bool_and(reason = outcome(format('INSERT INTO users VALUES (%L)', name)))
    FROM unnest(ARRAY['a', 'A', 'b', 'ab', 'aa', 'xa', E'a\n', E'\na', E'a\nb', 'é']) name, username_check(name);
$$;
SELECT pattern, t.*
FROM unnest(ARRAY['a', '^a$', 'a|b', 'a|ab', 'a+?', '(?i)a', '***:(?i)a', '(?n)^a$', '(?w)a$', '(?x) a b # two',
                  '(?xt)a', '(.)\1', '.', '(?:a|b)']) pattern, try(pattern) t;

-- As people save it: with a file's line ending, or between JavaScript's slashes.
SELECT t.* FROM unnest(ARRAY[E'^[ab]$\n', E'^[ab]$\r\n']) pattern, try(pattern) t;
SELECT t.* FROM unnest(ARRAY['/^[ab]$/', '/a/i', '/a|b']) pattern, try(pattern) t;

-- It comes after the rules and before the reservations.
SELECT namecheck_set_option('pattern', '[a-z]+'), namecheck_set_rules(), namecheck_reserve('{root,r00t}');
SELECT name, reason FROM unnest('{1,r00t,root,bob}'::text[]) name, username_check(name);
SELECT namecheck_drop_rules();

-- A bad one is refused, and the old one stays.
CALL fails('22023', $$ SELECT namecheck_set_option('pattern', 'a)|(b') $$);
CALL fails('22023', $$ SELECT namecheck_set_option('pattern', '(?e)a)|b') $$);
CALL fails('22023', $$ SELECT namecheck_set_option('pattern', '***=a') $$);
CALL fails('22023', $$ SELECT namecheck_set_option('pattern', 'a\') $$);
CALL fails('22023', $$ SELECT namecheck_set_option('pattern', 'a(?#') $$);
CALL fails('22023', $$ SELECT namecheck_set_option('pattern', '(?i') $$);
CALL fails('22023', $$ SELECT namecheck_set_option('pattern', '') $$);
CALL fails('22023', $$ INSERT INTO namecheck_option VALUES ('other', 'pattern', '[') $$);
SELECT username_available('b0b');
SELECT namecheck_set_option('pattern', NULL);
SELECT username_available('b0b');

-- Each of several patterns has its own message.  The first that fails speaks, and "pattern" comes last.
SELECT namecheck_set_option('pattern', '[^x]*'), namecheck_set_option('patterns', $$[
    {"pattern": "(?!\\d).*", "message": {"en": "Start with a letter.", "it": "Inizia con una lettera.",
                                         "pt": "Comece por uma letra.", "pt-BR": "Comece com uma letra."}},
    {"pattern": "(?!.*\\.json$).*", "message": "Leave out \".json\": 100%s {sure}."},
    {"pattern": ".{2,}"}]$$);
SELECT name, reason, message, username_explain(name) -> 'pattern' AS pattern,
       reason = outcome(format('INSERT INTO users VALUES (%L)', name)) AS agrees
FROM unnest('{7dwarfs,7x.json,notes.json,a,axe,ann}'::text[]) name, username_check(name);
CALL fails('23514', $$ INSERT INTO users VALUES ('7dwarfs') $$);
SELECT language, (username_check('7dwarfs' || left(set_config('namecheck.language', language, true), 0))).message
FROM unnest(ARRAY['it_IT.UTF-8', 'PT-br', 'pt-AO', 'sv', 'sv, it;q=0.5, pt;q=0.7']) language;

-- Bad lists.
CALL fails('22023', $$ SELECT namecheck_set_option('patterns', '[a-z]+') $$);
CALL fails('22023', $$ SELECT namecheck_set_option('patterns', '[{"pattern": "\d+"}]') $$);
CALL fails('22023', $$ SELECT namecheck_set_option('patterns', '{"pattern": "a"}') $$);
CALL fails('22023', $$ SELECT namecheck_set_option('patterns', '"a"') $$);
CALL fails('22023', $$ SELECT namecheck_set_option('patterns', '["a"]') $$);
CALL fails('22023', $$ SELECT namecheck_set_option('patterns', '[{"pattern": "a"}, {"pattern": "("}]') $$);
CALL fails('22023', $$ SELECT namecheck_set_option('patterns', '[{"pattern": "a", "mesage": "No."}]') $$);
CALL fails('22023', $$ SELECT namecheck_set_option('patterns', '[{"pattern": "a", "message": " "}]') $$);
CALL fails('22023', $$ SELECT namecheck_set_option('patterns', '[{"pattern": "a", "message": {"de": []}}]') $$);
CALL fails('22023', $$ SELECT namecheck_set_option('patterns', '[{"pattern": "a", "message": {"German": "Nein."}}]') $$);
SELECT namecheck_set_option('pattern', NULL), namecheck_set_option('patterns', '[]');
SELECT username_available('7x');
SELECT namecheck_set_option('patterns', NULL);

-- With a fold, it sees the name as it would be stored.
CREATE TABLE folded (name text UNIQUE);
SELECT namecheck_watch('folded', 'name', 'folded', fold => 'lower'), namecheck_set_option('pattern', '[a-z]+', 'folded');
SELECT username_available('Bob', 'folded'), username_available('B0b', 'folded');
SELECT namecheck_set_option('pattern', NULL, 'folded');
\i sql/include/cleanup.sql
