CREATE UNIQUE INDEX users_username ON users (username);
VACUUM (FREEZE, ANALYZE) users, free;

SELECT pg_prewarm('users_username'), pg_prewarm('users'), pg_prewarm('free');
SELECT namecheck_watch('users', 'username');
SELECT namecheck_rebuild();

INSERT INTO fact (fact, value) VALUES
    ('index', pg_size_pretty(pg_relation_size('users_username'))),
    ('filter', (SELECT pg_size_pretty(bytes) FROM namecheck_status)),
    ('maybes among free names',
     (SELECT to_char(100 * avg(username_maybe_taken(name)::int), 'FM0.000%') FROM free));
