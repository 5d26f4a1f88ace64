-- Rows of 900 bytes, of which an index-only scan reads just the names.

CREATE TABLE wide AS SELECT username, repeat('x', 850) AS biography FROM users LIMIT 1000000;
CREATE UNIQUE INDEX ON wide (username);
VACUUM (FREEZE, ANALYZE) wide;
SELECT pg_prewarm('wide'), namecheck_watch('wide', 'username', 'wide');

SET enable_seqscan = off;
CALL race('wide', :rounds, least(:names, 1000000),
    'count', 'SELECT count(username) FROM wide',
    'one', $$SET max_parallel_maintenance_workers = 0; SELECT namecheck_rebuild('wide')$$);
DROP TABLE wide;
