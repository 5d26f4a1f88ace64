-- The workload that people/load.sql has loaded, whose name is :workload.

SELECT CASE WHEN :tenants > 1 THEN 'users.tenant = tries.tenant AND' ELSE '' END AS same_tenant \gset

CREATE TABLE typed_taken AS SELECT * FROM typed WHERE taken;
CREATE TABLE typed_free AS SELECT * FROM typed WHERE NOT taken;

-- The same rows and indexes, with no watch.
CREATE TABLE twin AS TABLE users;
SELECT regexp_replace(indexdef, 'INDEX .* USING', 'INDEX ON twin USING') FROM pg_indexes WHERE tablename = 'users' \gexec
VACUUM (FREEZE, ANALYZE) typed_taken, typed_free, twin;
SELECT pg_prewarm(oid) FROM pg_class WHERE relname ~ '^(users|twin|typed)';

INSERT INTO fact (fact, value)
SELECT :'workload', string_agg(reason || to_char(share, ' FM990.0%'), ', ' ORDER BY share DESC)
FROM (SELECT reason, 100 * count(*) / sum(count(*)) OVER () AS share
      FROM typed, username_check(name, scope => scope) GROUP BY reason) AS shares;

DO $$BEGIN
    ASSERT NOT EXISTS (SELECT FROM typed_taken WHERE username_available(name, scope => scope)), 'a taken name is free';
END$$;

SELECT format('CALL race(%L, %s, %s, ''exists'', %L, ''available'', %L)', :'workload' || ': ' || mix, :rounds, reltuples,
              format('SELECT count(*) FROM %I AS tries WHERE EXISTS (SELECT FROM users WHERE %s lower(username) = lower(name) OFFSET 0)',
                     relname, :'same_tenant'),
              format('SELECT count(*) FROM %I WHERE username_available(name, scope => scope)', relname))
FROM (VALUES ('as typed', 'typed'), ('taken', 'typed_taken'), ('free', 'typed_free')) AS mixes (mix, relname)
JOIN pg_class USING (relname) \gexec

CALL race(:'workload' || ': suggest', :rounds, 1000, 'suggest',
    'SELECT count(*) FROM (TABLE typed_taken LIMIT 1000) AS tries, username_suggest(name, 3, scope => scope)');

-- The visitors sign up, but for those whom the policy or another visitor would stop.
CREATE TABLE arrivals AS
SELECT tenant, name, ntile(3 * :rounds + 1) OVER (ORDER BY n) - 1 AS round
FROM (SELECT DISTINCT ON (tenant, username_lookalike_key(name)) * FROM typed_free
      WHERE username_available(name, scope => scope)) AS allowed;
CREATE INDEX ON arrivals (round);
ANALYZE arrivals;

SELECT format('CALL time_once(%L, %L, %s, %s, %L)', :'workload' || ': insert', target, round, count(*),
              format('INSERT INTO %I SELECT tenant, name FROM arrivals WHERE round = %s', target, round))
FROM arrivals, unnest('{users, twin}'::text[]) AS target
GROUP BY round, target ORDER BY round, (target = 'users') = (round % 2 = 0) \gexec
