-- Skeletons: which names share one.  The pairs are model-labelled.
\i sql/include/setup.sql
SELECT kind, username_skeleton(a) = username_skeleton(b) AS alike
FROM (VALUES ('I for l', 'lotus', 'Iotus'), ('1 for l', 'kelly', 'ke1ly'), ('0 for o', 'oscar', '0scar'),
             ('rn for m', 'emma', 'ernma'), ('most capitals', 'bob', 'BOB'),
             ('Cyrillic a', 'bank', U&'b\0430nk'), ('Greek omicron', 'tom', U&'t\03BFm'),
             ('dotless i', 'nina', U&'n\0131na'), ('full width', 'staff', U&'\FF53taff'),
             ('mathematical bold', 'staff', U&'\+01D42Ctaff'), ('NFD', 'zoë', U&'zoe\0308'),
             ('Hangul filler', 'eve', U&'eve\3164'), ('non-joiner', 'زهرا', U&'زهر\200Cا'),
             ('Arabic kaf', U&'\06A9اوه', U&'\0643اوه'), ('Latin in Russian', 'роман', U&'poман'),
             ('kanji for katakana', U&'\30ABズ', U&'\529Bズ')) v (kind, a, b);
SELECT kind, username_skeleton(a) = username_skeleton(b) AS alike
FROM (VALUES ('a letter more', 'ana', 'anna'), ('c and k', 'marc', 'mark'), ('i and l', 'ali', 'all'),
             ('I and i', 'ADMIN', 'admin'), ('5 and s', 'jame5', 'james'), ('a tilde', 'nino', 'niño'),
             ('a separator', 'j.doe', 'jdoe'), ('alef and teh marbuta', 'زهرا', 'زهرة'),
             ('Persian dots', 'ژیلا', 'زیلا'), ('dakuten', 'かき', 'かぎ'), ('similar kanji', '太郎', '大郎'),
             ('transliteration', 'олег', 'oleg')) v (kind, a, b);

-- Ignored characters go, and so does punctuation that looks like them.
SELECT name, ignore, username_skeleton(name, ignore)
FROM (VALUES ('pay.pa1', ''), ('pay.pa1', '._-'), ('p_a-y.pal', '._-'), ('pay_pal', '.'), ('é.b', '.'),
             (U&'pay\2013pal', '-'), (U&'pay\FF0Epal', '.'), ('pay+pal', '+'), ('pay·pal', '·'),
             ('pay|pal', '|'), ('ramen', 'm'), ('', '.'), ('...', '.'), (NULL, '.'), ('a', NULL)) v (name, ignore);

-- Short ASCII takes a path of its own, which gives the same at every length.
SELECT count(*) FILTER (WHERE username_skeleton(name, ignore) <> username_skeleton(name || U&'\200B', ignore)) AS differ
FROM generate_series(1, 127) code, unnest('{1, 84, 85, 86, 126, 127, 128, 129, 253, 254, 257}'::int[]) length,
     repeat(chr(code), length) name, unnest(ARRAY['', '._- ']) ignore;

CREATE TABLE users (name text);
CREATE UNIQUE INDEX ON users (username_skeleton(name, '._-'));
INSERT INTO users VALUES ('paypal');
SELECT name, outcome(format('INSERT INTO users VALUES (%L)', name)) FROM unnest('{pay.pa1, paypals}'::text[]) name;
\i sql/include/cleanup.sql
