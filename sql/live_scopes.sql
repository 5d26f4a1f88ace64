-- PostgreSQL hashes the bigints 1 and 4294967296 alike, and -1 and 4294967295.  They are still different scopes.
\i sql/include/setup.sql
CREATE TABLE users (id int PRIMARY KEY, tenant bigint, name text, UNIQUE (tenant, name));
SELECT namecheck_watch('users', 'name'), namecheck_set_option('cooldown', '1 day'), namecheck_reserve('{vip}');
INSERT INTO users VALUES (1, 1, 'former'), (2, 4294967295, 'other');
UPDATE users SET name = name || '2';
SELECT available FROM username_hold('dora', 'd', scope => '{"tenant": "1"}');
SELECT namecheck_grant('vip', 'g', scope => '{"tenant": 1}'), namecheck_rebuild();

SET namecheck.holder = 'g';
SELECT tenant, string_agg(reason, ' ' ORDER BY n) AS "dora, former, other, vip"
FROM unnest('{1, 4294967296, -1, 4294967295}'::bigint[]) tenant,
     unnest('{dora, former, other, vip}'::text[]) WITH ORDINALITY names (name, n),
     username_check(name, scope => jsonb_build_object('tenant', tenant))
GROUP BY 1 ORDER BY 1;
RESET namecheck.holder;

SELECT namecheck_release('dora', scope => '{"tenant": 4294967296}');
INSERT INTO users VALUES (3, 4294967296, 'dora'), (4, 4294967296, 'former');
CALL fails('23514', $$INSERT INTO users VALUES (5, 1, 'dora')$$);
\i sql/include/cleanup.sql
