-- "speed" is the other's time over ours: above 1, namecheck is the faster.
-- "cost" is ours over the other's.

CREATE VIEW result AS
SELECT id, label,
       percentile_cont(0.5) WITHIN GROUP (ORDER BY ours.ns) AS our_ns,
       percentile_cont(0.5) WITHIN GROUP (ORDER BY other.ns) AS other_ns,
       percentile_cont(0.5) WITHIN GROUP (ORDER BY other.ns / ours.ns) AS speed,
       percentile_cont(0.5) WITHIN GROUP (ORDER BY ours.ns / other.ns) AS cost,
       min(other.ns / ours.ns) AS lowest, max(other.ns / ours.ns) AS highest,
       comparison.other LIKE 'exists%' AS beside_index
FROM (SELECT 0, work, work, ours, work, other
      FROM (SELECT DISTINCT work FROM sample) AS works
      JOIN (VALUES (': (as typed|taken|free)$', 'available', 'exists'), (': insert$', 'users', 'twin'))
           AS people (pattern, ours, other) ON work ~ pattern
      UNION ALL VALUES
    (1, 'In a query: free names', 'query', 'maybe_taken', 'query', 'exists'),
    (2, 'In a query: arrays of 100', 'query', 'arrays', 'query', 'exists'),
    (7, 'Index evicted: exact, free names', 'evicted', 'available', 'evicted', 'exists'),
    (8, 'Round trip: free name', 'round trip', 'available_free', 'round trip', 'exists_free'),
    (9, 'Round trip: taken name', 'round trip', 'available_taken', 'round trip', 'exists_taken'),
    (10, 'Round trip: half taken', 'round trip', 'available_mixed', 'round trip', 'exists_mixed'),
    (11, 'First check on a connection', 'new connection', 'available_free', 'new connection', 'exists_free'),
    (12, 'Round trip / empty SELECT', 'round trip', 'maybe_free', 'round trip', 'nothing'),
    (13, 'In a query / bare scan', 'query', 'maybe_taken', 'query', 'scan'),
    (14, '100,000 reservations / none', 'query', 'reserving', 'query', 'maybe_taken'),
    (15, 'Capacity of a billion / fitted', 'capacity', 'billion', 'capacity', 'fitted'),
    (16, 'p99 beside a rebuild / a scan', 'p99 beside a rebuild', 'available_free', 'p99 beside a scan', 'available_free'),
    (17, 'Rebuild / count()', 'rebuild', 'one', 'rebuild', 'count'),
    (18, 'Rebuild, two processes / one', 'rebuild', 'two', 'rebuild', 'one'),
    (18.1, 'Rebuild, 900-byte rows / index-only count()', 'wide', 'one', 'wide', 'count'),
    (18.2, 'Restart / reading the file, in no cache', 'cold restart', 'start', 'cold restart', 'read'),
    (18.3, 'Restart / reading the file, cached', 'warm restart', 'start', 'warm restart', 'read'),
    (19, 'Sign-up, watched / unwatched', 'sign-up', 'insert_watched', 'sign-up', 'insert_unwatched'),
    (20, 'COPY, watched / unwatched', 'copy', 'numbers', 'copy', 'unwatched'),
    (20.1, 'Sign-up, watched / idle trigger', 'small sign-up', 'signup_watched', 'small sign-up', 'signup_idle'),
    (20.2, 'Sign-up, mirrored / watched', 'small sign-up', 'signup_mirrored', 'small sign-up', 'signup_watched'),
    (20.3, 'UPDATE of one row, watched / idle trigger', 'update', 'update_watched', 'update', 'update_idle'),
    (20.4, 'Bulk UPDATE, rows keep their pages', 'scattered update', 'watched', 'scattered update', 'idle'),
    (20.5, 'The same, bytes of WAL', 'scattered update, WAL', 'watched', 'scattered update, WAL', 'idle'),
    (20.6, 'Bulk UPDATE, most rows move', 'dense update', 'watched', 'dense update', 'idle'),
    (20.7, 'The same, bytes of WAL', 'dense update, WAL', 'watched', 'dense update, WAL', 'idle'),
    (20.8, 'Idle poll / empty SELECT', 'poll', 'poll', 'poll', 'nothing'),
    (21, 'bloom_agg() / count()', 'bloom_agg', 'bloom_agg', 'bloom_agg', 'count'),
    (22, 'Stored bloom @> / comparison', 'bloom probe', 'contains', 'bloom probe', 'compare'),
    (22.1, '10,000 blocked words / 10', 'lists', 'word 10000', 'lists', 'word 10'),
    (22.2, '10,000 words blocked anywhere / 10', 'lists', 'anywhere 10000', 'lists', 'anywhere 10'),
    (22.3, '10,000 wildcards / 10', 'lists', 'wildcard 10000', 'lists', 'wildcard 10'),
    (22.5, 'In a query: exact, with holds / none', 'holds', 'holds', 'holds', 'none'),
    (22.6, 'username_hold / unwatched INSERT', 'hold', 'hold', 'hold', 'insert_unwatched'),
    (23, '900 tenants: INSERT, watched / unwatched', 'beside nothing', 'watched', 'beside nothing', 'unwatched'),
    (24, 'The same, beside reservations', 'beside reservations', 'watched', 'beside reservations', 'unwatched'),
    (25, 'The same, beside temporary functions', 'beside functions', 'watched', 'beside functions', 'unwatched'),
    (26, 'The same, beside temporary tables', 'beside tables', 'watched', 'beside tables', 'unwatched'),
    (27, 'The same, beside new roles', 'beside roles', 'watched', 'beside roles', 'unwatched'),
    (28, '2,000 partitions: beside reservations / quiet', 'partitions', 'reserving', 'partitions', 'quiet'),
    (29, 'The same, beside its own reservations / quiet', 'partitions', 'reserving its own', 'partitions', 'quiet'),
    (30, 'Beside VACUUM ANALYZE: mean check / EXISTS', 'vacuum', 'available', 'vacuum', 'index'),
    (31, 'Beside VACUUM ANALYZE: slowest check / EXISTS', 'vacuum, slowest', 'available', 'vacuum, slowest', 'index'),
    (32, 'namecheck_watch, 1,000 tenants / 10', 'watch', 'many', 'watch', 'few'),
    (33, 'First check, 1,000 tenants / 10', 'first check', 'many', 'first check', 'few'),
    (34, 'Adding tenants, the last 100 / the first', 'crowd', 'last', 'crowd', 'first'),
    (35, 'Sign-up, 300,000 expired reservations / none', 'sign-up after expiry', 'expired', 'sign-up after expiry', 'fresh'),
    (36, 'Reserving, 300,000 expired / none', 'reserve after expiry', 'expired', 'reserve after expiry', 'fresh'),
    (37, 'Bytes kept, 200,000 unknown namespaces / 2,000', 'unknown', 'many', 'unknown', 'few')
) AS comparison (id, label, our_work, our, other_work, other)
JOIN sample ours ON (ours.work, ours.contender) = (our_work, our)
JOIN sample other ON (other.work, other.contender, other.round) = (other_work, comparison.other, ours.round)
WHERE ours.round > 0
GROUP BY id, label, comparison.other;

\pset footer off
SELECT current_setting('server_version') AS server, :names AS names;
INSERT INTO fact (fact, value)
SELECT work, round(percentile_cont(0.5) WITHIN GROUP (ORDER BY ns) / 1000) || ' microseconds for three names'
FROM sample WHERE contender = 'suggest' AND round > 0 GROUP BY work ORDER BY work;
SELECT fact, value FROM fact ORDER BY id;
SELECT label || CASE WHEN beside_index THEN ' / EXISTS' ELSE '' END AS "ours / other",
       round(our_ns::numeric, 1) AS "ours, ns", round(other_ns::numeric, 1) AS "other, ns",
       round(speed::numeric, 2) AS speed,
       round(lowest::numeric, 2) || ' to ' || round(highest::numeric, 2) AS "over the rounds",
       round(cost::numeric, 2) AS cost
FROM result ORDER BY id, label;
