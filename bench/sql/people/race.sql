-- The workload that people/load.sql has loaded, whose name is :workload.

SELECT CASE WHEN :tenants > 1 THEN 'users.tenant = tries.tenant AND' ELSE '' END AS same_tenant \gset

-- No try is timed twice, since a taken name that was just checked is quicker.
-- A name that the policy refuses counts only among those as typed.
CREATE TABLE timed (mix text, round int, tenant bigint, scope jsonb, name text) PARTITION BY RANGE (mix, round);
SELECT format('CREATE TABLE %I PARTITION OF timed FOR VALUES FROM (%L, %s) TO (%2$L, %3$s + 1)', 'timed ' || mix || round, mix, round)
FROM unnest('{as typed, taken, free}'::text[]) AS mix, generate_series(0, :rounds) AS round \gexec
INSERT INTO timed
SELECT CASE WHEN part % 2 = 0 THEN 'as typed' WHEN taken THEN 'taken' ELSE 'free' END, part / 2, tenant, scope, name
FROM (SELECT *, ntile(2 * :rounds + 2) OVER (ORDER BY n) - 1 AS part FROM typed) AS parts
WHERE CASE WHEN part % 2 = 0 OR taken THEN true ELSE username_available(name, scope => scope) END;

-- The same rows and indexes, with no watch.
CREATE TABLE twin AS TABLE users;
SELECT regexp_replace(indexdef, 'INDEX .* USING', 'INDEX ON twin USING') FROM pg_indexes WHERE tablename = 'users' \gexec
VACUUM (FREEZE, ANALYZE) timed, twin;
SELECT pg_prewarm(oid) FROM pg_class WHERE relname ~ '^(users|twin|timed.)';

SELECT format('CALL time_once(%L, %L, %s, %s, %L)', :'workload' || ': ' || mix, contender, round, count(*),
              format('SELECT count(*) FROM %I AS tries WHERE %s', 'timed ' || mix || round, test))
FROM timed,
     (VALUES ('available', 'username_available(name, scope => scope)'),
             ('exists', format('EXISTS (SELECT FROM users WHERE %s lower(username) = lower(name) OFFSET 0)', :'same_tenant')))
         AS contenders (contender, test)
GROUP BY round, mix, contender, test ORDER BY round, mix, (contender = 'exists') = (round % 2 = 0) \gexec

DO $$BEGIN
    ASSERT NOT EXISTS (SELECT FROM timed WHERE mix = 'taken' AND username_available(name, scope => scope)), 'a taken name is free';
END$$;

INSERT INTO fact (fact, value)
SELECT :'workload', string_agg(reason || to_char(share, ' FM990.0%'), ', ' ORDER BY share DESC)
FROM (SELECT reason, 100 * count(*) / sum(count(*)) OVER () AS share
      FROM "timed as typed1", username_check(name, scope => scope) GROUP BY reason) AS shares;

CALL race(:'workload' || ': suggest', :rounds, 1000, 'suggest',
    'SELECT count(*) FROM (TABLE "timed taken1" LIMIT 1000) AS tries, username_suggest(name, 3, scope => scope)');

-- The visitors sign up, but for those whom the policy or another visitor would stop.
CREATE TABLE arrivals AS
SELECT tenant, name, ntile(3 * :rounds + 1) OVER (ORDER BY n) - 1 AS round
FROM (SELECT DISTINCT ON (tenant, username_lookalike_key(name)) * FROM (SELECT * FROM typed WHERE NOT taken LIMIT :names / 20) AS tries
      WHERE username_available(name, scope => scope)) AS allowed;
CREATE INDEX ON arrivals (round);
ANALYZE arrivals;

SELECT format('CALL time_once(%L, %L, %s, %s, %L)', :'workload' || ': insert', target, round, count(*),
              format('INSERT INTO %I SELECT tenant, name FROM arrivals WHERE round = %s', target, round))
FROM arrivals, unnest('{users, twin}'::text[]) AS target
GROUP BY round, target ORDER BY round, (target = 'users') = (round % 2 = 0) \gexec
