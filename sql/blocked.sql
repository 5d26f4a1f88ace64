-- Blocked and allowed words.
\i sql/include/setup.sql
CREATE TABLE users (username text UNIQUE, visits int);
INSERT INTO users VALUES ('old_toad');
SELECT namecheck_watch('users', 'username');
\i sql/include/ask.sql

-- A word is the whole name, or a part between separators, digits and capitals.
SELECT namecheck_block('{Toad, "swamp rat", жаба, وزغ, カエル}');
SELECT * FROM ask('toad', 'TOAD', 'mr.toad', 'toad99', '7toad_x', 't0ad', 'to4d', 't.o.a.d', 'tóad', 'tоаd',
                  'toads', 'toadstool', 'mrtoad', 'road', 'toaaad', 'BigToadKing');
SELECT * FROM ask('swamprat', 'swamp_rat', 'the.swamp-rat.1', 'swamp', 'swamprats');
SELECT * FROM ask('ЖАБА', 'моя_жаба', 'жабалар', 'وزغ۱۲', 'وزغها', 'カエル_1', 'カエルの子');
SELECT * FROM username_check('toad');
CALL fails('23514', $$INSERT INTO users VALUES ('toad')$$);

-- Or it may be anywhere, though not in half of a letter, as "n" is in "m".
SELECT namecheck_block('{newt, ant}', match => 'anywhere');
SELECT * FROM ask('newton', 'xn3wtx', 'plant', 'mewt', 'new');

-- An allowed word excuses only the matches inside it, and only as it is spelled.
SELECT namecheck_allow('{Newton, plant, "toad in the hole"}');
SELECT * FROM ask('newton', 'Isaac.Newton1', 'n3wton', 'plants', 'newton_newt', 'plantant', 'newt_on', 'pl.ant',
                  'toad_in_the_hole', 'toad_in');

-- It excuses wildcards too, but no exact reservation.
SELECT namecheck_reserve('{*cock*, staff*, *f*k*, hancock1}'), namecheck_allow('{hancock, stafford, frank}');
SELECT * FROM ask('hancock', 'J.Hancock', 'hancock_cock', 'hancock1', 'stafford2', 'staff2', 'frank', 'frankfork');

-- Reserved comes before blocked.
SELECT * FROM ask('staff_toad');

-- Its holder keeps a name, and may change its case but nothing else.
UPDATE users SET visits = 1;
UPDATE users SET username = 'Old_Toad';
SELECT name, reason FROM unnest('{Old_Toad, old_toad, old_toad2}'::text[]) name,
                         username_check(name, current_name => 'Old_Toad');
CALL fails('23514', $$UPDATE users SET username = 'old_toad2'$$);

-- But capitals may not bring out a word.
INSERT INTO users VALUES ('bigtoad');
CALL fails('23514', $$UPDATE users SET username = 'BigToad' WHERE username = 'bigtoad'$$);

-- A letter of the namespace's languages is itself.
BEGIN;
SELECT namecheck_block('{sik}');
SELECT * FROM ask('şık', 'sik');
SELECT namecheck_set_option('languages', 'tr');
SELECT * FROM ask('şık', 'sik');
ROLLBACK;

-- A word is of one kind, the latest.  Unblocking removes any kind.
SELECT namecheck_block('{toad}', match => 'anywhere'), namecheck_allow('{ant}'), namecheck_unblock('{NEWTON, ЖАБА, other}');
SELECT * FROM ask('toads', 'ants', 'newton', 'жаба');
SELECT word, kind FROM namecheck_data.namecheck_word ORDER BY word;

-- Changes are transactional, belong to one namespace, and may be plain SQL.
BEGIN;
SELECT namecheck_block('{frog}'), namecheck_unblock('{toad}'), namecheck_block('{eel}', 'other');
SELECT * FROM ask('frog', 'toad', 'eel');
ROLLBACK;
SELECT * FROM ask('frog', 'toad');
INSERT INTO namecheck_data.namecheck_word VALUES ('default', 'FROG', 'word');
DELETE FROM namecheck_data.namecheck_word WHERE word = 'toad';
SELECT * FROM ask('frog', 'toad');

-- Doubtful words are stored with a warning, and bad arguments store nothing.
SELECT namecheck_block(ARRAY['f**k', '...', 'a,b'], 'other'), namecheck_block('{xx}', 'other', 'anywhere');
CALL fails('22023', $$SELECT namecheck_block('{fine}', match => 'allowed')$$);
CALL fails('22004', $$SELECT namecheck_block('{fine}', match => NULL)$$);
CALL fails('22004', $$SELECT namecheck_allow('{fine, null}')$$);
CALL fails('22023', $$SELECT namecheck_block('{fine, ""}')$$);
CALL fails('22004', $$SELECT namecheck_unblock(NULL)$$);
CALL fails('23514', $$INSERT INTO namecheck_data.namecheck_word VALUES ('default', 'fine', 'sometimes')$$);
SELECT * FROM ask('fine');
\i sql/include/cleanup.sql
