-- Holds, cool-downs and grants from release 1.1 store no name, but still keep look-alikes
-- away after the index on username_skeleton has been replaced.
\i sql/include/setup.sql
\i sql/include/verdicts.sql
CREATE TABLE users (id serial PRIMARY KEY, tenant int, name text, UNIQUE (tenant, name));
CREATE INDEX ON users (tenant, username_lookalike_key(name));
INSERT INTO users (tenant, name) VALUES (1, 'renamed'), (1, 'lris_');
SELECT namecheck_watch('users', 'name'), namecheck_set_option('lookalikes', 'on'),
       namecheck_set_option('cooldown', '1 day'), username_hold('newer', 'n', scope => '{"tenant": 1}');

-- Release 1.1 wrote these under an index on (tenant, username_skeleton(name, '._')): the
-- cool-down of row 1 on mi-ke.li, a grant of iris to g, and holds for hmike, hémilie and hعلی.
INSERT INTO namecheck_hold (namespace, key, kind, scope, holder)
SELECT 'default', unnest(keys::text[]), kind::"char", -2941045472847114828, decode(holder, 'hex')
FROM (VALUES ('{b958d365dc37525e, 25c5b2785b9ae14f}', 'c', '6b11db6e94396f71efd6c41349029cd4'),
             ('{16a95cc722bb0460, 16a95cc722bb0461}', 'g', '56eaf5d5ed2f0e1176c703978d14cf8e'),
             ('{a8e23ee9bc4e95d6, 058f81b2dec2484d}', 'h', '16addd9403d54031a782950d99028609'),
             ('{67941afe47079c0b, 7ea29b91c4e79f1a}', 'h', 'e6fcbc50fbbf48b19e7bb40d84353c7e'),
             ('{1ca0bdf19a0038aa, 540be0bdc65a2d25}', 'h', 'eceea22670a608af11d1423a9dea5342'))
     stored (keys, kind, holder);
SELECT verdict('users', 'rnike', scope => '{"tenant": 1}') AS without_filters;
SELECT namecheck_rebuild(), namecheck_rebuild('namecheck_hold');

SELECT name, verdict('users', name, scope => '{"tenant": 1}'), verdict('users', name, scope => '{"tenant": 2}') AS elsewhere
FROM unnest('{mike, rnike, m.i_ke, mіke, mi-ke_1i, irіs, érnilie, علي, mikey, mi-ke.lo}'::text[]) name;

-- The holder, the grantee and the row are not kept away.
SELECT verdict('users', 'rnike', holder => 'hmike', scope => '{"tenant": 1}') AS holder,
       verdict('users', 'iris', holder => 'g', scope => '{"tenant": 1}') AS grantee,
       verdict('users', 'mi-ke_1i', 'renamed', scope => '{"tenant": 1}') AS own_row;

-- This row's name has the look-alike key of iris, but does not look like it.
SELECT verdict('users', 'irіs', 'lris_', scope => '{"tenant": 1}');

-- Such a hold has not kept away what only the look-alike key finds, so its holder can lose to a later hold.
SELECT reason FROM username_hold('MlKE', 'later', scope => '{"tenant": 1}');
SELECT verdict('users', 'mike', holder => 'hmike', scope => '{"tenant": 1}');
SELECT username_release('MlKE', 'later', scope => '{"tenant": 1}');

-- Using or releasing a name ends the tuple on its skeleton too.
CALL as_holder('hmike', $$INSERT INTO users (tenant, name) VALUES (1, 'mike')$$);
CALL as_holder('g', $$INSERT INTO users (tenant, name) VALUES (1, 'iris')$$);
UPDATE users SET name = 'mi-ke.li' WHERE id = 1;
SELECT namecheck_release(name, scope => '{"tenant": 1}') FROM unnest('{érnilie, émilie, علی}'::text[]) name;
SELECT count(*) FROM namecheck_kept_names WHERE namespace = 'default' AND name IS NULL;
\i sql/include/cleanup.sql
