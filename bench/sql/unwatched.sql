-- The table of numbers again, with no watch.

CREATE TABLE unwatched AS TABLE numbers;
CREATE UNIQUE INDEX unwatched_username ON unwatched (username);
VACUUM (FREEZE, ANALYZE) unwatched;
SELECT pg_prewarm('unwatched_username');
