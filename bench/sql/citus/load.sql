-- The cluster, and three distributed tables of numbers: even ones are taken.

SELECT citus_set_coordinator_host(:'run' || '/coordinator', 5432);
SELECT citus_add_node(:'run' || '/worker' || n, 5432) FROM generate_series(1, 2) n;

CREATE TABLE numbers (id bigint, username text PRIMARY KEY);
CREATE TABLE unwatched (LIKE numbers INCLUDING ALL);
CREATE TABLE holdable (LIKE numbers INCLUDING ALL);
SELECT create_distributed_table(name, 'username') FROM unnest('{numbers, unwatched, holdable}'::regclass[]) name;

INSERT INTO numbers SELECT n, 2 * n FROM generate_series(1, :names) n;
INSERT INTO unwatched TABLE numbers;
VACUUM (FREEZE, ANALYZE) numbers, unwatched;

SELECT namecheck_watch('numbers', 'username', 'numbers'), namecheck_watch('holdable', 'username', 'holds');
SELECT namecheck_rebuild('numbers'), namecheck_rebuild('holds');

CREATE TABLE batches AS
SELECT array_agg((2 * (1 + n * 7919::bigint % :names) - 1)::text) AS names
FROM generate_series(0, 19999) n GROUP BY n / 100;

INSERT INTO fact (fact, value)
SELECT 'server', split_part(citus_version(), ' on ', 1) || ', PostgreSQL ' || current_setting('server_version')
UNION ALL
SELECT 'maybes among free names', to_char(100 * avg(maybe::int), 'FM0.00%')
FROM batches, unnest(usernames_maybe_taken(names, 'numbers')) maybe;
