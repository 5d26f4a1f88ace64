-- namecheck_read_list().
\i sql/include/setup.sql

-- Each of these is the same list.
SELECT form, namecheck_read_list(contents) FROM (VALUES
    ('LF', E'admin\nnull\nbad word\n'),
    ('CRLF, with no last one', E'admin\r\nnull\r\nbad word'),
    ('CR', E'admin\rnull\rbad word\r'),
    ('Unicode line ends', U&'admin\2028null\0085bad word\2029'),
    ('byte order marks', U&'\FEFFadmin\000A\FEFFnull\000Abad word'),
    ('blank lines', E'\n\nadmin\n \t\nnull\n\nbad word\n\n\x1A'),
    ('comments', E'# names, "mostly"\nadmin # keep; really\n  #root\nnull\t# too\nbad word'),
    ('padding', U&'  admin\0009\000A\00A0null\3000\000Abad word '),
    ('direction marks', U&'\200Fadmin\200E\000A\202Bnull\202C\000A\200F# c\000A\2067bad\200B word\2069')
) AS files (form, contents);

-- These are entries.
SELECT namecheck_read_list(E'c#\n[deleted]\no''brien\n-x\n*bot\n.htaccess');
SELECT namecheck_read_list(U&'مد\200Cیر') = ARRAY[U&'مد\200Cیر'] AS keeps_joiners;

-- A few lines may have a comma.
SELECT namecheck_read_list(E'toad\nswamp rat, the old\nnewt;eft\nslug');

-- Other formats would protect nothing.
CALL fails('22P04', $$SELECT namecheck_read_list(E'# names\r\n\r\nadmin,staff')$$);
CALL fails('22P04', $$SELECT namecheck_read_list(E'name\nadmin,2020\nroot,2021')$$);
CALL fails('22P04', $$SELECT namecheck_read_list(E'admin\n"root"')$$);
CALL fails('22P04', $$SELECT namecheck_read_list(E'admin\tsince 2020')$$);
CALL fails('22P04', $$SELECT namecheck_read_list(repeat('admin;', 100))$$);
CALL fails('22P04', $$SELECT namecheck_read_list('["admin", "root"]')$$);
CALL fails('22P04', $$SELECT namecheck_read_list(E'[\n  "admin"\n]')$$);
CALL fails('22P04', $$SELECT namecheck_read_list('{"names": []}')$$);
CALL fails('22P04', $$SELECT namecheck_read_list(E'- admin\n- root')$$);
CALL fails('22P04', $$SELECT namecheck_read_list(U&'jos\FFFD')$$);
CALL fails('22004', $$SELECT namecheck_read_list(NULL)$$);
SELECT namecheck_read_list(E'# nothing yet\n');
\i sql/include/cleanup.sql
