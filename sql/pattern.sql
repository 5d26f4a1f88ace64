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

-- With a fold, it sees the name as it would be stored.
CREATE TABLE folded (name text UNIQUE);
SELECT namecheck_watch('folded', 'name', 'folded', fold => 'lower'), namecheck_set_option('pattern', '[a-z]+', 'folded');
SELECT username_available('Bob', 'folded'), username_available('B0b', 'folded');
SELECT namecheck_set_option('pattern', NULL, 'folded');
\i sql/include/cleanup.sql
